"""Runs Fleet's own code in a child, whatever that child's folder and environment say."""

import os
import sys
from pathlib import Path


def python_command(module: str) -> list[str]:
    """A command that exits with what the `main` of `module` returns."""
    path = [str(Path(__file__).parents[2]), *filter(os.path.isabs, sys.path)]
    program = f"import sys; sys.path += {path!a}; from {module} import main; sys.exit(main())"
    return [sys.executable, "-I", "-S", "-X", "utf8", "-c", program]
