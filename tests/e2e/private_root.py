"""A view of this machine in which a test may install things. All that it writes there ends with the test."""
import os
from pathlib import Path

from harness import tool

NOBODY = 65534
IS_ROOT = os.geteuid() == 0
LAYERED = ("/usr", "/etc", "/var")

# The layers are kept in memory, since an overlay cannot write to every kind of file system.
SETUP = r"""
set -e
mount -t tmpfs layers layers
for folder in $WRITTEN; do mkdir -p "layers$folder"; done
for top in $LAYERED; do
    mkdir -p "layers$top" "layers/work$top"
    mount -t overlay overlay -o "lowerdir=$top,upperdir=$PWD/layers$top,workdir=$PWD/layers/work$top" "$top"
done
mount -t tmpfs home /mnt
echo ready
read -r _
"""


class PrivateRoot:
    """A mount namespace with a layer over /usr, /etc and /var, and an empty /mnt that anyone may write to.

    `written` names the folders that exist and will be written to: to a user who is not root, they are someone else's.
    """

    home = Path("/mnt")

    def __init__(self, box, written):
        self.box = box
        (box.path / "layers").mkdir()
        self.holder = box.start(tool("unshare"), "--mount", *([] if IS_ROOT else ["--map-root-user"]), "sh", "-c",
                                SETUP, env={"LAYERED": " ".join(LAYERED), "WRITTEN": " ".join(map(str, written))})
        assert self.holder.read_line() == "ready"

    def as_root(self, *command, **options):
        user = [] if IS_ROOT else ["--user", "--preserve-credentials"]
        return self.box.run(tool("nsenter"), f"--target={self.holder.pid}", "--mount", *user, *command, **options)

    def as_user(self, script, **options):
        """Runs shell commands as someone with no privileges, in a fresh login's environment."""
        drop = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        if not IS_ROOT:
            drop = ["unshare", f"--map-user={os.geteuid()}", f"--map-group={os.getegid()}"]
        return self.as_root(*drop, "env", "-i", f"--chdir={self.home}", f"HOME={self.home}", "LANG=C.UTF-8",
                            "PATH=/usr/local/bin:/usr/bin:/bin", f"LIBPROF_LEDGER_DIR={self.home}/ledgers",
                            "bash", "-ec", script, **options)
