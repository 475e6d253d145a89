"""Turns Google Benchmark results into a table, figures and a page.

It knows no experiment: everything comes from the benchmarks' names, `experiment/structure/axis:value/...`.
"""
