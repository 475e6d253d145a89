slabkit_add_python_test(report test_report.py)
slabkit_add_python_test(commands test_commands.py)
slabkit_add_python_test(manual test_manual.py)
