"""Fresh virtual environments, used as from a shell in which they are active."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path


class Environment:
    def __init__(self, root):
        venv.create(root, symlinks=True)
        self.root, self.work = root, root.with_name("work")
        self.work.mkdir(exist_ok=True)
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": root}))
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("SPARK", "PY", "JAVA"))}
        self.variables = inherited | {"PATH": f"{root}/bin:/usr/bin:/bin", "HOME": str(self.work)}

    def borrow(self, *folders):
        """Sees these folders of packages, or else those of the tests. It is far quicker than installing."""
        folders = folders or [entry for entry in sys.path if entry.endswith(("-packages", "src"))]
        with open(self.packages / "borrowed.pth", "a") as file:
            file.writelines(f"{folder}\n" for folder in folders)
        return self

    def attempt(self, *command, input="", **variables):
        options = {"cwd": self.work, "env": self.variables | variables, "input": input}
        return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)

    def run(self, *command, **options):
        done = self.attempt(*command, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def emberline(self, *arguments):
        return self.run("python", "-m", "emberline", *arguments)

    def snapshot(self):
        """Every name, and what each file holds."""
        return {path: path.is_file() and not path.is_symlink() and path.read_bytes() for path in self.root.rglob("*")}
