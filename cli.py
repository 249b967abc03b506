"""`python cli.py ...` runs the same commands as the installed `parksight`."""

from parksight.cli import main

if __name__ == "__main__":
    main()
