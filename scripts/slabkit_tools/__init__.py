"""Set-up and build steps that the commands share. Standard library only: they run before anything is installed."""
