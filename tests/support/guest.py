"""Runs a shell script under another kernel, processor or Yama scope than this machine's, in qemu.

The guest has no network. It sees /usr, /etc and the folders that it is given at their own paths, read-only,
and can write one folder. qemu emulates the processor, so this needs neither root nor KVM.
"""
import os
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

NOBODY = 65534
# Those that a kernel does not have are built into it.
MODULES = ("virtio", "virtio_ring", "virtio_pci_legacy_dev", "virtio_pci_modern_dev", "virtio_pci", "netfs",
           "fscache", "9pnet", "9pnet_virtio", "9p")
# qemu reuses its translations of a library only at the same address.
QUICK = "norandmaps mitigations=off cryptomgr.notests init_on_alloc=0 transparent_hugepage=never"

INIT = """#!/busybox sh
set -e
share() {{
    /busybox mkdir -p "$2"
    /busybox mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$3" "$1" "$2"
}}
if [ ! -e /is-root ]; then # pivot_root and user namespaces refuse to work in the initial file system.
    /busybox mount -t tmpfs -o mode=755 root /root
    /busybox cp -a /busybox /init /script /modules /bin /sbin /lib /lib64 /root
    /busybox touch /root/is-root
    exec /busybox switch_root /root /init
fi
/busybox mkdir -p /proc /sys /dev /tmp /home /var/tmp
/busybox mount -t proc proc /proc
/busybox mount -t sysfs sys /sys
/busybox mount -t devtmpfs dev /dev
/busybox mkdir /dev/pts /dev/shm
/busybox mount -t devpts pts /dev/pts
/busybox chmod 1777 /tmp /var/tmp /home /dev/shm
/busybox ln -s /proc/self/fd /dev/fd
/busybox ln -s fd/0 /dev/stdin
/busybox ln -s fd/1 /dev/stdout
/busybox ln -s fd/2 /dev/stderr
/busybox ip link set lo up
for module in /modules/* /modules/*; do # Twice, since their order differs between kernels.
    /busybox insmod "$module" 2>/dev/null || true
done
{mounts}
echo {scope} >/proc/sys/kernel/yama/ptrace_scope
export PATH=/usr/bin:/usr/sbin HOME=/home LANG=C.UTF-8
cd /home
/busybox stty -F /dev/ttyS1 raw
set +e
(/usr/bin/setpriv --reuid {user} --regid {user} --clear-groups /bin/sh /script 2>&1 </dev/null
    echo $? >/dev/ttyS2) |
    /busybox cat >/dev/ttyS1
/busybox reboot -f
"""


def debian_kernel(folder):
    """Unpacks the stock kernel's package in `folder`, unless that has been done, and returns the folder."""
    if not any(folder.glob("boot/vmlinuz-*")):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
            depends = subprocess.check_output(["apt-cache", "depends", "linux-image-amd64"], text=True)
            package = depends.split()[2]
            subprocess.run(["apt-get", "-qq", "download", package], cwd=draft, check=True)
            subprocess.run(["dpkg-deb", "-x", next(Path(draft).glob("*.deb")), f"{draft}/tree"], check=True)
            if not folder.exists():  # Another test may have been quicker.
                os.rename(f"{draft}/tree", folder)
    return folder


@dataclass
class Guest:
    kernel: Path  # An unpacked kernel package.
    folders: tuple = ()
    writable: Path | None = None
    processor: str = "max,-la57"
    kernel_arguments: str = ""
    scope: int = 1
    user: int = NOBODY
    cores: int = 1
    discarded: tuple = ()  # Files of `folders` that may be written, to no effect.

    def run(self, script, timeout=None, stdout=subprocess.PIPE):
        """Returns the script's CompletedProcess, with both its outputs in `stdout`."""
        with tempfile.TemporaryDirectory() as name:
            work = Path(name)
            self._make_initial_files(work, script)
            qemu = subprocess.run(self._qemu_command(work), stdin=subprocess.DEVNULL, stdout=stdout,
                                  stderr=subprocess.PIPE, text=True, errors="replace", timeout=timeout)
            status = (work / "status").read_text().strip() if qemu.returncode == 0 else ""
            if not status:
                console = "".join(path.read_text(errors="replace") for path in work.glob("console"))
                raise RuntimeError(f"the guest ended before its script did:\n{qemu.stderr}{console[-4000:]}")
            return subprocess.CompletedProcess(script, int(status), qemu.stdout)

    def _shares(self):
        """A tag and a folder for each, with outer folders first."""
        named = "/usr", "/etc", *self.folders, self.writable
        folders = {Path(folder).resolve() for folder in named if folder}
        return [(f"share{number}", folder) for number, folder in enumerate(sorted(folders))]

    def _is_writable(self, folder):
        return self.writable and folder == self.writable.resolve()

    def _make_initial_files(self, work, script):
        tree = work / "tree"
        (tree / "modules").mkdir(parents=True)
        (tree / "root").mkdir()
        for name in "bin", "sbin", "lib", "lib64":
            (tree / name).symlink_to(f"usr/{name}")
        shutil.copy(shutil.which("busybox"), tree)
        for module in self.kernel.glob("**/*.ko*"):
            if (name := module.name.partition(".")[0]) in MODULES:
                shutil.copy(module, tree / "modules" / f"{MODULES.index(name)}-{module.name}")
        mounts = [shlex.join(["share", tag, str(folder),
                              "access=any" if self._is_writable(folder) else "ro,access=any,cache=loose"])
                  for tag, folder in self._shares()]
        mounts += [shlex.join(["/busybox", "mount", "--bind", "/dev/null", str(file)])
                   for file in self.discarded]
        (tree / "init").write_text(INIT.format(mounts="\n".join(mounts), scope=self.scope, user=self.user))
        (tree / "script").write_text(script)
        for name in "init", "script":
            (tree / name).chmod(0o755)
        subprocess.run("find . | cpio --quiet -o -H newc -R 0:0 >../initrd", shell=True, cwd=tree, check=True)

    def _qemu_command(self, work):
        # With SMAP, qemu 7.2 faults on an iretq in user mode, by which furrow lets a program go.
        command = ["qemu-system-x86_64", "-accel", "tcg", "-cpu", f"{self.processor},-smap", "-m", "4G",
                   "-smp", str(self.cores), "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
                   "-kernel", max(self.kernel.glob("boot/vmlinuz-*")), "-initrd", work / "initrd", "-append",
                   f"console=ttyS0 quiet panic=-1 {QUICK} {self.kernel_arguments}",
                   "-serial", f"file:{work}/console", "-serial", "stdio", "-serial", f"file:{work}/status"]
        for tag, folder in self._shares():
            access = "" if self._is_writable(folder) else ",readonly=on"
            command += ["-virtfs",
                        f"local,path={folder},mount_tag={tag},security_model=none,multidevs=remap{access}"]
        return command
