"""The folder of results that the command line writes. Importing this package loads nothing."""
