"""However a privileged file is run, it keeps its privileges. It is recorded if ptrace takes none away."""
import os
import shutil
import struct

import pytest

from programs import case_names, needs_namespaces, needs_root

pytestmark = needs_root

USER, OWNER = 65534, 65533
CAP_NET_BIND_SERVICE = 10
RULES = "/proc/sys/fs/binfmt_misc"
WAYS = [name for name in case_names("privileged.c") if name.startswith("by_")]
AS_USER = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
PROGRAMS = [("plain", 0, 0, 0o755), ("setuid", OWNER, 0, 0o4755), ("setgid", 0, OWNER, 0o2755),
            ("unreadable", OWNER, 0, 0o4711), ("capable", 0, 0, 0o755), ("own", USER, USER, 0o6755)]
SCRIPTS = [("script", "#! {folder}/setuid show\n", 0o755), ("nested", "#!{folder}/script", 0o755),
           ("capable_script", "#!{folder}/capable\tshow", 0o755), ("near_script", "#!setuid show\n", 0o755),
           ("hidden_script", "#!{folder}/setuid show\n", 0o711), ("setuid_script", "#!plain show\n", 0o4755),
           ("jailed_script", "#!/link show\n", 0o755)]
FILE_CAPABILITIES = struct.pack("<5I", 0x02000001, 1 << CAP_NET_BIND_SERVICE, 0, 0, 0)


@pytest.fixture
def folder(unprivileged, build, run):
    """The working directory, with a file of each kind. Only USER's group may enter it."""
    folder = unprivileged.folder
    os.chown(folder, 0, USER)
    folder.chmod(0o770)
    for name, user, group, mode in PROGRAMS:
        shutil.copy(build("privileged.c", "-static"), folder / name)
        os.chown(folder / name, user, group)
        (folder / name).chmod(mode)
    os.setxattr(folder / "capable", "security.capability", FILE_CAPABILITIES)
    for name, text, mode in SCRIPTS:
        (folder / name).write_text(text.format(folder=folder))
        (folder / name).chmod(mode)
    (folder / "link").symlink_to("/setuid")
    (folder / "near_link").symlink_to("setuid")
    if f"user {OWNER}" not in run([*AS_USER, "./setuid", "show"], cwd=folder).stdout:
        pytest.skip("setuid has no effect here")
    return folder


@pytest.fixture
def compare(unprivileged, folder, run):
    """compare(*command, launcher) returns what the command prints, and whether all of it was recorded."""
    def run_both_ways(*command, launcher=AS_USER):
        native = run([*launcher, *command], cwd=folder).stdout
        recorded = run([*launcher, unprivileged.path, "record", "--", *command], cwd=folder)
        assert recorded.stdout == native
        return native, "natively" not in recorded.stderr

    return run_both_ways


def credentials(user=USER, group=USER, capabilities=0):
    return f"user {user}, group {group}, capabilities {capabilities:x}\nok\n"


AS_OWNER, CAPABLE = credentials(user=OWNER), credentials(capabilities=1 << CAP_NET_BIND_SERVICE)
GRANTS = {"setuid": AS_OWNER, "setgid": credentials(group=OWNER), "unreadable": AS_OWNER, "capable": CAPABLE,
          "near_link": AS_OWNER, "script": AS_OWNER, "near_script": AS_OWNER, "nested": AS_OWNER,
          "hidden_script": AS_OWNER, "capable_script": CAPABLE}


def test_as_the_command(compare):
    for name, granted in GRANTS.items():
        assert compare(f"./{name}", "show") == (granted, False), name


@pytest.mark.parametrize("way", WAYS)
def test_every_way_to_exec(compare, way):
    for name, granted in GRANTS.items():
        if (way, name) != ("by_directory", "near_script"):  # That way leaves the folder.
            assert compare("./plain", way, f"./{name}") == (granted, False), name


def test_changed_root(compare):
    launcher = [*AS_USER, "--inh-caps=+sys_chroot", "--ambient-caps=+sys_chroot"]
    assert compare("./plain", "in_a_changed_root", "/jailed_script", launcher=launcher) == (AS_OWNER, False)


def test_root_in_a_container_regains_its_capabilities(compare):
    launcher = ["setpriv", "--bounding-set=-sys_ptrace"]
    output, recorded = compare("./plain", "without_capabilities", "./plain", launcher=launcher)
    assert "capabilities 0\n" not in output and not recorded
    assert compare("./plain", "by_path", "./plain", launcher=launcher) == (output, True)


def test_what_gains_nothing_is_recorded(compare):
    for command in (["./own", "show"], ["./setuid_script"], ["./plain", "by_path", "./setuid_script"]):
        assert compare(*command) == (credentials(), True)
    for command in (["./setuid", "show"], ["./plain", "by_path", "./script"]):
        assert compare(*command, launcher=[*AS_USER, "--no-new-privs"]) == (credentials(), True)


def test_root_records_privileged_programs(compare):
    assert compare(*AS_USER, "./plain", "by_path", "./script", launcher=[]) == (AS_OWNER, True)


def in_private_mounts(setup):
    return ["unshare", "--mount", "sh", "-ec", f'{setup}; exec "$@"', "sh"]


@needs_namespaces
def test_nosuid_mount_is_recorded(compare):
    launcher = in_private_mounts('mount --bind -o nosuid "$PWD" "$PWD"; cd "$PWD"') + AS_USER
    assert compare("./plain", "by_path", "./setuid", launcher=launcher) == (credentials(), True)


@needs_namespaces
@pytest.mark.parametrize("state, interpreter, flags, test, target, is_recorded", [
    ("enabled", "unreadable", "", "offset 1\nmagic 654c46\nmask dfffff", "plain", False),
    ("enabled", "unreadable", "", "offset 1\nmagic 654c46", "plain", True),
    ("disabled", "unreadable", "", "offset 1\nmagic 454c46", "plain", True),
    ("enabled", "unreadable", "OC", "offset 1\nmagic 454c46", "plain", True),
    ("enabled", "script", "P", "extension .odd", "plain.odd", False),
    ("enabled", "script", "P", "extension .odd", "plain", True)])
def test_rules_of_binfmt_misc(compare, folder, state, interpreter, flags, test, target, is_recorded):
    """The rules are files that only furrow reads, so the kernel's stay as they are."""
    if not os.path.isdir(RULES):
        pytest.skip("this kernel has no binfmt_misc")
    (folder / "plain.odd").symlink_to("plain")
    (folder / "rules").mkdir()
    (folder / "rules/status").write_text("enabled\n")
    rule = f"{state}\ninterpreter {folder / interpreter}\nflags: {flags}\n{test}\n"
    (folder / "rules/odd").write_text(rule)
    launcher = in_private_mounts(f"mount --bind rules {RULES}") + AS_USER
    assert compare(f"./{target}", "show", launcher=launcher) == (credentials(), is_recorded)
