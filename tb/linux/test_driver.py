"""The kernel driver on its PCI bus: VFs, resets, errors, firmware and packaging."""

import re
import subprocess
from pathlib import Path

from tb.guest.kernel import release
from tb.interop.simulator import BUILD, free_port, run
from tb.linux import steps
from tb.linux.guest import PF, DriverGuest, address, booted, inside, vf_id

DEVLINK = f"pci/{PF}"
VERSION = Path("VERSION").read_text().strip()


def test_vfs_carry_ip_and_rdma_and_survive_a_reset() -> None:
    with booted("short", "--nodes", "1", "--vfs", "8") as guest:
        steps.check_lspci(guest, 8)
        assert guest.devices() == ["hca0", *(f"hca0v{vf}" for vf in range(8))]
        guest.isolate(0)
        guest.isolate(1)
        steps.ping_and_copy(guest, "on", 100_000)
        steps.reset_vf_under_traffic(guest)
        guest.rping(server=1, client=0)
        guest.run(f"{BUILD}/linux/isolation")
        guest.run("rmmod openhca")
        assert guest.devices() == []


def test_options_of_the_guest_need_one_that_can_exist() -> None:
    for options, cause in (
        (["--peer", "true"], "--peer needs --guest"),
        (["--guest-gdb", "1234"], "--guest-gdb needs --guest"),
        (["--guest", "--workload", "flows.txt"], "--workload excludes --guest"),
        (["--guest", "--link", "ib,roce"], "OpenSM needs another InfiniBand node"),
        (["--guest", "--profile", "edge"], "a guest needs PCIe"),
    ):
        result = run(*options)
        assert (result.returncode, cause in result.stderr) == (2, True), result.stderr


def test_long_streams_status_and_files_pass_through(tmp_path: Path) -> None:
    shared = BUILD / "reports/from-the-guest"
    shared.unlink(missing_ok=True)
    script = f'cat; echo "$1" >&2; pwd > {shared}; touch {tmp_path}/private; exit 7'
    text, word = "".join(f"{number}\n" for number in range(50_000)), "a 'b' $c\n*"
    small = ("--guest", "--profile", "small", "--nodes", "1")
    result = run(*small, "--", "sh", "-c", script, "sh", word, stdin=text)
    assert (result.returncode, result.stdout, result.stderr) == (7, text, word + "\n")
    assert shared.read_text() == f"{Path.cwd()}\n"
    assert not (tmp_path / "private").exists()


def test_long_gdb_stops_in_the_module() -> None:
    port = free_port()
    with booted("gdb", "--profile", "small", "--nodes", "1", "--guest-gdb", str(port)) as guest:
        text = guest.run("cat /sys/module/openhca/sections/.text").strip()
        guest.run("(while :; do devlink dev info > /dev/null; done) &")
        commands = [
            "set architecture i386:x86-64",
            f"add-symbol-file {BUILD}/guest/module/openhca.ko {text}",
            f"target remote 127.0.0.1:{port}",
            "break openhca_command",
            "continue",
            "print call->op",
            "detach",
        ]
        gdb = ["gdb-multiarch", "-nx", "-batch", *(f"-ex={each}" for each in commands)]
        assert "= HCA_COMMAND_OP_QUERY_" in subprocess.check_output(gdb, text=True)


def test_long_300_vfs_enumerate_and_8_come_and_go() -> None:
    with booted("vfs", "--nodes", "1") as guest:
        autoprobe = f"/sys/bus/pci/devices/{PF}/sriov_drivers_autoprobe"
        guest.run(f"echo 0 > {autoprobe}")
        guest.set_vfs(300)
        listed = guest.run("lspci -n -d f0ca:0ca1 | cut -d' ' -f1").split()
        assert listed == [vf_id(vf) for vf in range(300)] and listed[-1] == "10000:02:05.4"

        chosen = [0, 1, 127, 253, 254, 255, 256, 299]
        guest.run(f"echo 1 > {autoprobe}")
        for vf in chosen:
            guest.run(f"echo {vf_id(vf)} > /sys/bus/pci/drivers/openhca/bind")
        assert set(guest.devices()) == {"hca0", *(f"hca0v{vf}" for vf in chosen)}
        steps.check_lspci(guest, 300)
        guest.run(f"hca-up && await {guest.has_gid('hca0v299', '198.18.1.45')}")
        guest.pair("ibv_rc_pingpong", "hca0v299", "hca0v0", "-g 1 -n 5 -c")

        for count in (0, 8, 0, 8):
            guest.set_vfs(count)
            assert len(guest.devices()) == 1 + count
        guest.run(f"hca-up && await {guest.has_gid('hca0v7', address(7))}")
        guest.pair("ibv_rc_pingpong", "hca0v7", "hca0", "-g 1 -n 5 -c")


def test_long_the_module_unloads_and_loads_ten_times() -> None:
    with booted("reload", "--nodes", "2", "--vfs", "2") as guest:
        steps.start_traffic(guest, "hca0v1", "hca0v0")
        guest.run("rmmod openhca && ! wait $client && end $server && modprobe openhca")
        for _ in range(9):
            guest.set_vfs(1)
            guest.run("hca-up && ping -c 1 -w 120 -I hca0v0 198.18.16.1")
            guest.run("rmmod openhca && ! ls /sys/class/infiniband/* && modprobe openhca")
        guest.run("hca-up && ping -c 1 -w 120 198.18.16.1")
        assert "lost" not in guest.run("dmesg | grep openhca")


def check_service(guest: DriverGuest) -> None:
    """Of VFs 0 and 1, which are isolated."""
    for vf in (0, 1):
        guest.run(f"await {guest.has_gid(f'hca0v{vf}', address(vf))}")
    guest.run(f"{inside('hca0v0')} ping -c 1 -w 120 {address(1)}")
    guest.rping(server=1, client=0)


def write_to_nowhere(guest: DriverGuest) -> None:
    """To the BAR of a VF that is not enabled, which the PF logs as an unsupported request."""
    last = int(guest.run(f"sed -n 8p /sys/bus/pci/devices/{PF}/resource").split()[1], 16)
    guest.run(f"/run/hca/guest/root/bin/busybox devmem {last & ~0x1FFF} 32 0")


def test_long_errors_and_resets_of_the_pf_are_recovered_from() -> None:
    with booted("errors", "--nodes", "1", "--vfs", "2") as guest:
        guest.isolate(0)
        guest.isolate(1)
        recovered = "dmesg | grep -q 'device recovery successful'"

        steps.start_traffic(guest, "hca0v1", "hca0v0")
        write_to_nowhere(guest)
        guest.run(f'await "{recovered}" && kill -0 $client')
        report = "\n".join(guest.warnings())
        assert "Uncorrected (Non-Fatal)" in report or "Uncorrectable (Non-Fatal)" in report, report
        assert "UnsupReq" in report and "Call Trace" not in report, report

        guest.run(f"setpci -s {PF} ECAP_AER+c.l=100000:100000")  # That error is now fatal.
        write_to_nowhere(guest)
        guest.run(f'await "{recovered}" && ! wait $client && end $server')
        report = "\n".join(guest.warnings())
        assert "(Fatal)" in report and "Call Trace" not in report, report
        check_service(guest)

        steps.start_traffic(guest, "hca0v1", "hca0v0")
        guest.run(f"echo 1 > /sys/bus/pci/devices/{PF}/reset && ! wait $client && end $server")
        check_service(guest)


def crash_firmware(port: int) -> None:
    commands = [f"target remote localhost:{port}", "set {int}64 = 0", "set $pc = 64", "detach"]
    elf = BUILD / "firmware/card/full.elf"
    gdb = ["gdb-multiarch", "-nx", "-batch", str(elf), *(f"-ex={each}" for each in commands)]
    subprocess.run(gdb, check=True, capture_output=True)


def test_long_a_killed_process_and_a_crash_of_firmware_leave_it_usable() -> None:
    port = free_port()
    with booted("crash", "--nodes", "1", "--vfs", "2", "--gdb", str(port)) as guest:
        guest.run("ip link set hca0 vf 0 vlan 7 && ip link set hca0 vf 1 vlan 7")
        guest.run("await '[ $(dmesg | grep -c \"has recovered\") = 2 ]'")
        guest.isolate(0)
        guest.isolate(1)

        # More than a VF has doorbell pages.
        for _ in range(9):
            steps.start_traffic(guest, "hca0v0", "hca0v0")
            guest.run("kill -KILL $client $server; wait $client $server; true")
        resources = guest.json("rdma -j resource show hca0v0")[0]
        assert (resources["qp"], resources["mr"], resources["ctx"]) == (1, 0, 0)
        check_service(guest)

        steps.start_traffic(guest, "hca0v1", "hca0v0")
        guest.run("dmesg --clear")
        crash_firmware(port)
        guest.run("! wait $client && end $server")
        guest.run("await 'dmesg | grep -q \"01:00.0: has recovered\"'")
        guest.run("await '[ $(dmesg | grep -c \"has recovered\") -ge 3 ]'; sleep 5")
        check_service(guest)
        assert guest.run(f"{inside('hca0v0')} ping -c 1 -w 5 198.18.0.1 || echo apart").endswith(
            "apart\n"
        )


def versions(guest: DriverGuest) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = guest.json("devlink -j dev info")["info"][DEVLINK][
        "versions"
    ]
    return found


def test_long_devlink_installs_another_sku(tmp_path: Path) -> None:
    damaged = BUILD / "firmware/card/damaged.img"
    damaged.write_bytes((BUILD / "firmware/card/lite.img").read_bytes()[:-4] + b"oops")
    flash = ("--nodes", "1", "--flash", tmp_path / "flash")
    with booted("flash", *flash) as guest:
        assert versions(guest)["fixed"] == {"asic.id": "card"}
        assert versions(guest)["running"]["fw"] == VERSION
        for image, cause in (
            ("card/damaged", "checksum is wrong"),
            ("small/full", "another profile"),
        ):
            assert cause in guest.run(f"! devlink dev flash {DEVLINK} file {image}.img")
        assert versions(guest)["stored"]["fw.sku"] == "full"

        guest.run(f"devlink dev flash {DEVLINK} file card/lite.img")
        assert [versions(guest)[each]["fw.sku"] for each in ("running", "stored")] == [
            "full",
            "lite",
        ]
        guest.run(f"devlink dev reload {DEVLINK} action fw_activate")
        assert versions(guest)["running"]["fw.sku"] == "lite"
        guest.run(f"echo 1 > /sys/bus/pci/devices/{PF}/remove && echo 1 > /sys/bus/pci/rescan")
        assert re.search("0ca2.*Total VFs: 8,", guest.run(f"lspci -vv -s {PF}"), re.DOTALL)
        guest.set_vfs(2)
        guest.isolate(0)
        guest.isolate(1)
        check_service(guest)
    damaged.unlink()
    assert "running_sku lite" in re.sub(
        " +", " ", run(*flash, "--cold-boot", "--", "hca", "fw", "info", "hca0").stdout
    )


def test_long_dkms_builds_and_installs_a_module_that_loads(tmp_path: Path) -> None:
    """For the guest's kernel, in a mount namespace and in folders of its own."""
    kernel = release(BUILD / "guest")
    for folder in ("src", "dkms", f"modules/{kernel}"):
        (tmp_path / folder).mkdir(parents=True)
    dkms = f"""/usr/sbin/dkms --sourcetree {tmp_path}/src --dkmstree {tmp_path}/dkms \
        --installtree {tmp_path}/modules"""
    script = f"""mount -t tmpfs tmpfs /var/lib/dkms
        {dkms} add {BUILD}/linux/openhca-{VERSION}
        {dkms} install openhca/{VERSION} -k {kernel} --no-depmod \
            --kernelsourcedir {BUILD}/guest/headers"""
    subprocess.run(["unshare", "-Urm", "sh", "-ec", script], check=True)
    with booted("dkms", "--profile", "small", "--nodes", "1") as guest:
        module = tmp_path / f"modules/{kernel}/updates/dkms/openhca.ko"
        guest.run(f"rmmod openhca && insmod {module} slowdown=100")
        assert versions(guest)["fixed"] == {"asic.id": "small"}
