"""IPython puts the folder of `PYTHONSTARTUP` on `sys.path`, so that file has a folder to itself."""
