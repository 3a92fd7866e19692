"""The manual's examples work, its links lead somewhere, and it names what there is."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess

import pytest
import yaml

from tests.e2e.helpers import attempt, eventually, merged
from tests.e2e.serving import Server
from tools.job import ROOT, SHOAL, click_spec, shoal

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CHART = ROOT / "deploy/helm/shoal"
ROLES = {"master", "ps", "worker", "operator"}
KEYS_OF_OTHER_TOOLS = {"kind", "scrape_configs", "groups", "authorization"}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(text, language):
    return [body for kind, body in FENCED.findall(text) if kind == language]


def prose(page):
    return FENCED.sub("", page.read_text())


def code_in(text):
    return re.findall(r"`([^`]+)`", text)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\((docs/.*?)\)", prose(PAGES[0]), re.M)
    assert {ROOT / path for path in listed} == set(PAGES[1:])


@pytest.fixture(scope="module")
def schema():
    [version] = yaml.safe_load((CHART / "files/crd.yaml").read_text())["spec"]["versions"]
    return version["schema"]["openAPIV3Schema"]["properties"]["spec"]


def fields_of(schema, path=""):
    for name, inner in schema.get("items", schema).get("properties", {}).items():
        yield f"{path}.{name}"
        yield from fields_of(inner, f"{path}.{name}")


def completed(fragment, schema):
    """A whole spec, from a piece of one or of one of its sections."""
    fragment = fragment.get("spec", fragment)
    if not set(fragment) <= set(schema["properties"]):
        sections = schema["properties"].items()
        [name] = (n for n, inner in sections if set(fragment) <= set(inner.get("properties", {})))
        fragment = {name: fragment}
    spec = click_spec(ROOT, "deepfm")
    del spec["data"]["columns"]
    if {"heads", "candidate"} & set(fragment.get("model", ())):
        del spec["data"]["label"], spec["model"]
    if "modelServers" in fragment:
        spec |= {"model": {"type": "custom"}, "worker": {"command": ["true"]}}
    if "stream" in fragment.get("data", ()):
        del spec["data"]["train"]
    return merged(spec, fragment)


class Loader(yaml.SafeLoader):
    """Reads 1e-6 as a number, as Kubernetes does."""


Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"\d+e-?\d+$"), "0123456789")


@each_page
def test_manifests_and_their_pieces_are_valid(work, schema, page):
    chart_values = set(yaml.safe_load((CHART / "values.yaml").read_text()))
    for text in blocks(page.read_text(), "yaml"):
        for example in yaml.load_all(text, Loader):
            if example.get("kind") == "ShoalJob":
                shoal("validate", "--no-data", work.write("job.yaml", yaml.safe_dump(example)))
            elif not (set(example) & KEYS_OF_OTHER_TOOLS or set(example) <= chart_values):
                shoal("validate", "--no-data", work.manifest(completed(example, schema)))


def test_the_example_manifests_are_valid():
    files = [path for path in (ROOT / "examples").rglob("*.yaml") if "ShoalJob" in path.read_text()]
    assert len(files) > 5
    for path in files:
        shoal("validate", "--no-data", path)


def test_the_manifests_page_names_only_fields_that_there_are(schema):
    fields = list(fields_of(schema))
    tables = prose(ROOT / "docs/manifest.md").partition("## What may change")[0]
    named = code_in(" ".join(re.findall(r"^\| (`.*?) \|", tables, re.M)))
    assert len(named) > 50
    for name in named:
        ending = "." + name.replace("[]", "").lstrip(".")
        assert any(field.endswith(ending) for field in fields), name


def test_every_field_is_in_the_manual(schema):
    code = " ".join(word for page in PAGES for word in code_in(prose(page)))
    words = set(re.findall(r"\w+", code))
    assert [field for field in fields_of(schema) if field.rpartition(".")[2] not in words] == []


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text)) - {"--help"}


@pytest.fixture(scope="module")
def flags():
    """By command."""
    commands = re.findall(r"^  ([a-z]+)  ", shoal("--help"), re.M)
    assert set(commands) > ROLES
    return {command: flags_in(shoal(command, "--help")) for command in commands}


@each_page
def test_commands_flags_and_make_targets_exist(flags, page):
    lines = [line for block in blocks(page.read_text(), "sh") for line in block.splitlines()]
    targets = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.M)
    for code in [*lines, *code_in(prose(page))]:
        if call := re.match(r"shoal ([a-z]+)([^#]*)", code):
            assert flags_in(call[2]) <= flags[call[1]], code
        elif call := re.match(r"make ([a-z-]+)", code):
            assert call[1] in targets, code


def test_every_command_and_flag_is_in_the_manual(flags):
    page = (ROOT / "docs/commands.md").read_text()
    for command in set(flags) - ROLES:
        assert f"`shoal {command}" in page
        assert flags[command] <= flags_in(page), command


def shoal_commands(page, until_heading):
    """The arguments of each, and the file that takes what it prints."""
    for block in blocks(page.read_text().partition(f"\n## {until_heading}\n")[0], "sh"):
        for words in (shlex.split(line, comments=True) for line in block.splitlines()):
            if words[0] == "shoal":
                yield (words[1:-2], words[-1]) if ">" in words else (words[1:], "printed")


@pytest.mark.parametrize(
    ("page", "until_heading"), [("README.md", "Your own model"), ("docs/installing.md", "Arrow")]
)
def test_the_first_steps_work(work, monkeypatch, page, until_heading):
    monkeypatch.chdir(work.folder)
    (work.folder / "examples").mkdir()
    for example in ROOT.glob("examples/*.yaml"):
        shutil.copy(example, "examples")
    rows = (f"{i % 7},{20 + i % 50},{int(i % 7 > 3)}\n" for i in range(500))
    work.write("customers.csv", "plan,age,left\n" + "".join(rows))

    steps = list(shoal_commands(ROOT / page, until_heading))
    assert len(steps) >= 3
    for place, (arguments, into) in enumerate(steps):
        next_command = "".join(step[0][0] for step in steps[place + 1 : place + 2])
        if arguments[0] == "serve":
            work.enter_context(Server(*arguments[1:])).ready()
        elif next_command == "scale":  # Without workers it waits to be scaled.
            running = subprocess.Popen([SHOAL, *arguments, "--set=spec.worker.replicas=0"])
            work.enter_context(running)
            work.callback(running.kill)
            eventually(lambda: attempt("status", "examples/runs/clicks").returncode == 0)
        else:
            fewer_rows = ["--rows=5000"] if arguments[0] == "generate" else []
            work.write(into, shoal(*arguments, *fewer_rows))
            if arguments[0] == "status":
                assert running.wait(timeout=120) == 0


def test_the_readmes_stream_gives_fresh_predictions(work):
    (work.folder / "examples").mkdir()
    shutil.copy(ROOT / "examples/stream.yaml", work.folder / "examples")
    [script] = blocks(re.search(r"(?s)## Train on a stream.*?\n## ", PAGES[0].read_text())[0], "sh")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    # A busy machine may need more than the README's pause, so this waits for each file instead.
    waiting = """sleep() {
      records=$(cat examples/arriving/* | wc -l)
      until shoal inspect examples/runs/stream --json | grep -q modelVersion &&
        shoal status examples/runs/stream --json | grep -q "trained.: $records,"; do :; done
    }
    """
    script = script.replace("127.0.0.1:8080", address).replace("-s -d", "-sf --retry 60 -d")
    script = script.replace("--follow", f"--follow --listen {address}")
    script = script.replace("generate examples/data", "generate examples/data --rows 40000")
    done = subprocess.run(
        ["timeout", "240", "bash", "-ec", waiting + script + "wait"],
        cwd=work.folder,
        env={
            **os.environ,
            "PATH": f"{SHOAL.absolute().parent}:{os.environ['PATH']}",
            "no_proxy": "*",
        },
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert len(re.findall(r'"job":"stream","checkpoint":\d+', done.stdout)) == 8
    assert re.search(r"progress +40,000 records, version \d+, lag 0", done.stdout)
    assert "Suspended" in done.stdout


def without_figures(text):
    """Drops what differs between runs: numbers and their plurals, but not names like worker-0."""
    return re.sub(r"([a-z]-\d+)|\d[\d,.]*( task)?s?", lambda match: match[1] or "#", text)


class Terminals:
    """The tutorial's two terminals. Both print into one file, which each command empties."""

    def __init__(self, work):
        self._work = work
        self._screen = work.folder / "screen"
        self._running = None
        self._address = "127.0.0.1:0"  # Until the server has said which port it got.

    def enter(self, commands):
        """Waits for them to succeed, unless they run until Ctrl-C."""
        commands = commands.replace("127.0.0.1:8080", self._address)
        stays = "until you press Ctrl-C" in commands
        if stays:  # So that signals reach shoal rather than its shell.
            commands = commands.replace("\nshoal ", "\nexec shoal ")
        self._screen.write_text("")
        path = f"{SHOAL.absolute().parent}:{os.environ['PATH']}"
        with self._screen.open("a") as screen:
            process = subprocess.Popen(
                ["bash", "-ec", commands],
                cwd=self._work.folder,
                env={**os.environ, "PATH": path, "no_proxy": "*"},
                stdout=screen,
                stderr=screen,
            )
        self._work.enter_context(process)
        self._work.callback(process.kill)
        if stays:
            self._running = process
        else:
            assert process.wait(timeout=180) == 0, self._screen.read_text()

    def press_ctrl_c(self):
        self._running.send_signal(signal.SIGINT)
        assert self._running.wait(timeout=180) == 130, self._screen.read_text()
        self._running = None

    def expect(self, shown):
        """Waits until each line has been printed, in any order, or no more can come."""
        shown = shown.replace("/tmp/tutorial", str(self._work.folder))
        wanted = set(without_figures(shown).splitlines()) - {"...", "^C"}

        def missing():
            return wanted - set(without_figures(self._screen.read_text()).splitlines())

        if running := self._running:
            with contextlib.suppress(AssertionError):  # The one below says what is missing.
                eventually(lambda: running.poll() is not None or not missing())
        assert not missing(), self._screen.read_text()
        if listening := re.search(r"listening at http://(\S+)", self._screen.read_text()):
            self._address = listening[1]


def test_the_tutorial_prints_what_it_shows(work):
    terminals = Terminals(work)
    steps = FENCED.findall((ROOT / "docs/tutorial.md").read_text())
    assert len(steps) > 15
    for language, text in steps:
        if language == "sh":
            terminals.enter(text)
            continue
        if text.startswith("^C"):
            terminals.press_ctrl_c()
        terminals.expect(text)
