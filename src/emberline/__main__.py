"""`python -m emberline`."""

from emberline.cli import main

if __name__ == "__main__":
    main()
