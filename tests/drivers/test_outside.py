"""The gamepad, the keyboard and UDP, with a virtual pad, a pseudo-terminal and loopback sockets."""

import ctypes
import json
import os
import signal
import socket
import sys
import termios
import time
from contextlib import ExitStack

import numpy as np
import pytest
from endpoints import beside, changes_of
from numpy.testing import assert_allclose

import blockrun
from blockrun.runtime import Fault, GraphError, Invalid
from blockrun.runtime.execute import exchange, link_process
from blockrun.tools.cli import main


@pytest.fixture
def peer():
    with socket.socket(type=socket.SOCK_DGRAM) as peer:
        peer.bind(("127.0.0.1", 0))
        peer.settimeout(30)
        yield peer


@pytest.fixture
def free_port():
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        return taken.getsockname()[1]


@pytest.fixture
def echo(write, peer, free_port):
    """A graph that tells the peer what its sources give."""
    text = f"""
        rate: 50 Hz
        duration: 30 s
        params: {{k: 1}}
        blocks:
          cmd:
            type: udp_in
            port: {free_port}
            fields: [go.v, q: 2]
            initial: [7, 8, 9]
            on_silence: initial
            timeout: 0.2 s
          out: {{type: gain, in: cmd, k: $k}}
          tell: {{type: udp_out, in: [out, cmd.alive], port: {peer.getsockname()[1]}}}
        metrics: {{most: {{max: out.y.0}}}}
        log: [cmd.y, cmd.alive]
    """
    return write("echo.yaml", text)


def told(peer, wanted, prompt=lambda: None):
    """The first datagram that is wanted."""
    while not wanted(message := json.loads(peer.recv(9999))):
        prompt()
    return message


def test_udp_gives_sound_messages_counts_the_others_and_replays(echo, peer, free_port, tmp_path, capsys, monkeypatch):
    bad = [b'{"go": {"v": NaN}, "q": [1, 2]}', b"[" * 9000, b"\xff", b" " * 20000, b'{"go": {"v": 1}, "q": [1, 2, 3]}']
    bad += [b'{"go": {"v": "1"}, "q": [1, 2]}', b'{"go": 1, "q": [1, 2]}', b'{"go": {"v": 1e999}, "q": [1, 2]}']

    def talk():
        first = told(peer, bool)
        assert first["out"] == {"y": {"go_v": 7, "q_0": 8, "q_1": 9}}
        assert first["timestamp"] < 1
        good = b'{"go": {"v": 0.1}, "q": [2, -3], "other": "x"}'
        told(peer, lambda message: message["cmd"]["alive"], lambda: peer.sendto(good, ("127.0.0.1", free_port)))
        for message in bad:
            peer.sendto(message, ("127.0.0.1", free_port))
        told(peer, lambda message: not message["cmd"]["alive"])

    with beside(talk):
        assert main([str(echo), "--log", str(tmp_path / "run.mcap")]) == 128 + signal.SIGINT
    summary = " ".join(capsys.readouterr().out.split())
    reasons = "4 not JSON, 1 too long, 1 without 2 values in q, 1 without a number in go.v, 1 without go.v."
    assert f"received, 8 dropped: {reasons}" in summary

    monkeypatch.setattr(exchange, "ChildProcess", None)
    recording = blockrun.read_recording(tmp_path / "run.mcap")
    assert changes_of(recording["cmd.y"]) == [[7, 8, 9], [0.1, 2, -3], [7, 8, 9]]
    alive = recording["cmd.alive"] == 1
    assert 1 <= recording.fresh("cmd.y")[alive].sum() < alive.sum()
    assert recording.fresh("cmd.y")[~alive].all()
    assert recording.replay().same
    assert recording.replay(k=2).command


def test_only_a_run_opens_anything(echo, monkeypatch, tmp_path):
    monkeypatch.setattr(exchange, "ChildProcess", None)
    assert main(["check", str(echo)]) == 0
    assert main(["draw", str(echo), "-o", str(tmp_path / "echo.svg")]) == 0
    swept = blockrun.sweep(blockrun.load(echo), {"k": [1, 2]}, duration=0.1, workers=1)
    assert np.ravel(swept["most"]).tolist() == [7, 14]


def test_a_port_in_use_is_refused_before_the_run(echo, free_port):
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", free_port))
        with pytest.raises(Invalid, match=f"cmd: cannot listen on 127.0.0.1:{free_port}"):
            blockrun.load(echo).run()


def test_a_flood_is_cut_to_its_newest_messages(echo, peer, free_port):
    link = blockrun.load(echo).plan.endpoints[0].objects[0].link()
    traffic = link_process.Traffic(sends=False)
    with ExitStack() as closing:
        link.open(closing)
        assert link.socket.getsockname() == ("127.0.0.1", free_port)
        for number in range(100):
            peer.sendto(json.dumps({"go": {"v": number}, "q": [0, 0]}).encode(), link.address)
        assert link_process._take_in(link, traffic)[-1] == [99, 0, 0]
    assert (traffic.messages, traffic.dropped) == (64, {"in a flood": 36})


@pytest.mark.parametrize(("choice", "last"), [("hold", 5), ("initial", 1)])
def test_a_wired_start_is_kept_and_silence_gives_what_was_chosen(graph, choice, last):
    made = graph(f"""
        rate: 50 Hz
        blocks:
          sagging: {{type: formula, y: 1 + t / 1 s}}
          cmd: {{type: udp_in, in: sagging, port: 1, fields: [v], on_silence: {choice}}}
    """)
    seen = []
    with made.start(compiled=False) as simulation:
        for alive in (0, 0, 1, 0):
            simulation["cmd.alive"] = alive
            simulation["cmd.received"] = [5]
            simulation.step()
            seen.append(simulation["cmd.y"].item())
    assert seen == [1, 1, 5, last]


SAFE = "initial: 0, on_silence: hold"


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("udp_in, port: 1, fields: [v], on_silence: hold", "before its first message"),
        ("udp_in, port: 1, fields: [v], initial: 0", "on_silence"),
        (f"udp_in, port: 1, fields: [v], {SAFE}, timeout: 1 ms", "between two ticks"),
        (f"udp_in, port: 1, fields: [v, v.x], {SAFE}", "share its place"),
        (f"udp_in, port: 1, fields: [v: 0], {SAFE}", "expected a length"),
        (f"udp_in, port: 1, fields: [v: [1]], {SAFE}", "expected a length"),
        (f"udp_in, port: 1, fields: [a..b], {SAFE}", "not a path"),
        ("udp_out, in: one, fields: [timestamp]", "share its place"),
        ("udp_out, in: one, fields: [a, b]", "takes 2 values"),
        ("udp_out, in: one, fields: [q.99999999999]", "a list of more than 500"),
        ("udp_out, in: one, while: one", "cannot pause"),
        (f"gamepad, controls: [left_y], {SAFE}", "deadman"),
        (f"gamepad, controls: [left_y], deadman: left_x, {SAFE}", "not a button"),
        (f"gamepad, controls: [lefty], deadman: a, {SAFE}", "left_y"),
        (f"keyboard, keys: [spce], {SAFE}", "space"),
    ],
)
def test_a_mistake_is_explained(refused, entry, words):
    [problem] = refused(f"rate: 50 Hz\nblocks:\n  one: {{type: constant, value: 1}}\n  it: {{type: {entry}}}")
    assert words in problem.message


def test_a_links_settings_are_fixed_in_a_run(graph):
    text = "{type: udp_in, port: 1, fields: [v], initial: 0, on_silence: hold, timeout: $wait}"
    made = graph(f"rate: 50 Hz\nparams: {{wait: 1}}\nblocks:\n  it: {text}")
    with pytest.raises(GraphError, match=r"it\.timeout, which is fixed"):
        made.run(1, changes={0.5: {"wait": 2}})


@pytest.fixture
def terminal(monkeypatch):
    """The end to type into, of a pseudo-terminal that is standard input."""
    master, slave = os.openpty()
    with open(slave) as stdin, open(master, "wb", buffering=0) as typing:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield typing


def keys_graph(graph, peer):
    return graph(f"""
        rate: 50 Hz
        duration: 30 s
        blocks:
          keys: {{type: keyboard, keys: [a, up, space], scale: [1, 2, 3], initial: -1, on_silence: stop}}
          tell: {{type: udp_out, in: keys, fields: [y: 3], port: {peer.getsockname()[1]}}}
        log: [keys.y]
    """)


def test_keys_are_read_until_silence_stops_the_run_and_the_terminal_is_put_back(graph, peer, terminal):
    before = termios.tcgetattr(sys.stdin)
    terminal.write(b" ")  # before the run, so it must not count

    def talk():
        told(peer, bool)
        terminal.write(b"A")
        told(peer, lambda message: message["y"][0] == 1)
        terminal.write(b"\x1b[Az\x1b[1;5A")  # up, z, and Ctrl-up

    with beside(talk, interrupt=False), pytest.raises(Fault, match="keys has fallen silent") as stop:
        keys_graph(graph, peer).run()
    assert changes_of(stop.value.result["keys.y"]) == [[-1, -1, -1], [1, 0, 0], [0, 2, 0]]
    assert stop.value.result.traffic["keys"].dropped == {"of other keys": 2}
    assert termios.tcgetattr(sys.stdin) == before


def test_a_keyboard_needs_a_terminal(graph, peer):
    with pytest.raises(Invalid, match="keys: standard input is not a terminal"):
        keys_graph(graph, peer).run()


def test_the_loop_goes_on_in_silence_while_the_links_hang_and_reports_their_death(echo, peer, free_port, monkeypatch):
    children = []
    start = exchange.ChildProcess
    monkeypatch.setattr(exchange, "ChildProcess", lambda *given: children.append(start(*given)) or children[0])

    def talk():
        good = b'{"go": {"v": 1}, "q": [2, 3]}'
        told(peer, lambda message: message["cmd"]["alive"], lambda: peer.sendto(good, ("127.0.0.1", free_port)))
        children[0].process.send_signal(signal.SIGSTOP)
        time.sleep(0.4)
        children[0].kill()

    with beside(talk), pytest.raises(Fault, match="links process has ended") as stop:
        blockrun.load(echo).run()
    assert changes_of(stop.value.result["cmd.y"]) == [[7, 8, 9], [1, 2, 3], [7, 8, 9]]


def test_a_gamepad_counts_only_while_it_is_plugged_in_and_its_button_is_held(graph):
    made = graph("""
        rate: 50 Hz
        blocks:
          pad:
            type: gamepad
            controls: [left_y, right_x, left_x, right_trigger, b, up]
            scale: [0.8 m/s, -1 rad/s, 1, 1, 3, 1]
            deadman: left_shoulder
            initial: 0
            on_silence: initial
    """)
    link, second = (made.plan.endpoints[0].objects[0].link() for _ in range(2))

    def poll():
        second.receive()  # two blocks may share a pad
        return link_process._take_in(link, link_process.Traffic(sends=False))

    with ExitStack() as closing:
        link.open(closing)
        second.open(closing)
        if link.sdl.get_count():
            pytest.skip("a real gamepad is plugged in")
        sdl = ctypes.CDLL(link.sdl.__file__)  # and so the SDL that it is linked to
        sdl.SDL_JoystickOpen.restype = ctypes.c_void_p

        def plug_in():
            return ctypes.c_void_p(sdl.SDL_JoystickOpen(sdl.SDL_JoystickAttachVirtual(1, 6, 15, 0)))

        def press(name, down=1):
            sdl.SDL_JoystickSetVirtualButton(stick, sdl.SDL_GameControllerGetButtonFromString(name), down)

        assert (poll(), link.note) == ([], "No gamepad was found.")
        stick = plug_in()
        poll()
        for name, value in {b"lefty": -32768, b"rightx": 18022, b"leftx": 3000, b"righttrigger": 32767}.items():
            sdl.SDL_JoystickSetVirtualAxis(stick, sdl.SDL_GameControllerGetAxisFromString(name), value)
        press(b"b")
        assert (poll(), link.note) == ([], "left_shoulder was never held.")
        press(b"leftshoulder")
        assert_allclose(poll(), [[0.8, -0.5, 0, 1, 3, 0]], atol=1e-4)
        press(b"leftshoulder", 0)
        assert poll() == [None]
        press(b"leftshoulder")
        assert poll() != [None]
        sdl.SDL_JoystickDetachVirtual(0)
        assert poll() == [None]
        stick = plug_in()
        assert poll() == [None]
        press(b"leftshoulder")
        press(b"dpup")
        assert poll() == [[0, 0, 0, 0, 0, 1]]


def test_a_read_only_run_sends_nothing(graph, peer):
    text = """
        rate: 50 Hz
        blocks:
          goal: {type: constant, value: 0}
          tell: {type: udp_out, in: goal, port: PORT}
        rigs:
          sim:
            blocks:
              arm: &arm {type: feetech, in: goal, joints: [j], ids: [1], offset: -180 deg, min: -1, max: 1,
                max_speed: 1, max_effort: 1, kp: 20, kd: 1, timeout: 0.3 s}
              body: {type: planar_chain, in: arm, mass: 0.1, length: 0.1, armature: 0.1}
          real:
            blocks:
              arm: {<<: *arm, port: /dev/ttyUSB0}
    """.replace("PORT", str(peer.getsockname()[1]))
    result = graph(text, rig="real").run(0.1, emulate=True, lock_step=True, read_only=True, compiled=False)
    assert "read-only" in result.traffic["tell"].note
    peer.setblocking(False)
    with pytest.raises(BlockingIOError):
        peer.recv(9999)


def test_numbered_fields_are_sent_as_a_list(graph, peer):
    tell = f"{{type: udp_out, in: q, fields: [q.3, q.1], port: {peer.getsockname()[1]}}}"
    graph(f"{{rate: 50 Hz, blocks: {{q: {{type: constant, value: [1, 2]}}, tell: {tell}}}}}").run(0.02, compiled=False)
    assert told(peer, bool)["q"] == [None, 2, None, 1]


@pytest.mark.parametrize(("names", "fields"), [("[a, b]", "[q.b, q.a]"), ("[q_0, q_1]", "[q.1, q.0]")])
def test_nested_fields_in_another_order_than_their_signal_are_refused(refused, names, fields):
    blocks = f"q: {{type: constant, value: [1, 2], names: {names}}}, tell: {{type: udp_out, in: q, fields: {fields}}}"
    [problem] = refused(f"{{rate: 50 Hz, blocks: {{{blocks}}}}}")
    assert "Reorder them" in problem.message
