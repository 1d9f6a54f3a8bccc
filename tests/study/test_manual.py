"""The pages on studies and commands say all that there is, and the tutorial works as written."""

import re
import runpy
import shlex
import sys
import tomllib
from pathlib import Path

import pytest
import typer
from studies import type_in

from nroy.cli import app
from nroy.settings.base import Settings
from nroy.settings.study import Stage, StudySettings

DOCS = Path(__file__).parents[2] / "docs"


def page(name):
    return (DOCS / f"{name}.md").read_text(encoding="utf-8")


def blocks(name):
    return re.findall(r"^```(\w+)\n(.*?)^```", page(name), re.DOTALL | re.MULTILINE)


def descendants(cls):
    return [cls, *(kind for child in cls.__subclasses__() for kind in descendants(child))]


def test_every_key_is_documented():
    keys = {key for kind in descendants(Settings) if kind is not Stage for key in kind.model_fields}
    named = re.findall(r'`\[?"?(?:\w+\.)?(\w+)"?\]?`', page("study") + page("clusters"))
    assert keys - set(named) == set()


def test_the_examples_of_settings_are_valid():
    tables = (
        tomllib.loads(text) for name in ("study", "clusters") for kind, text in blocks(name) if kind == "toml"
    )
    settings = StudySettings(**{key: value for table in tables for key, value in table.items()})
    assert settings.cluster.kind == "slurm"


@pytest.mark.parametrize(("name", "command"), typer.main.get_command(app).commands.items())
def test_every_command_is_documented_with_its_options(name, command):
    shared, *sections = page("commands").split("### ")
    (own,) = [section.split("\n## ")[0] for section in sections if section.startswith(f"`nroy {name}`")]
    named = set(re.findall(r"--[\w-]+", shared + own))
    options = [
        {*option.opts, *option.secondary_opts} for option in command.params if option.opts[0].startswith("-")
    ]
    assert [spellings for spellings in options if not spellings & named] == []
    assert set(re.findall(r"--[a-z][\w-]+", own)) <= set().union(*options)


def run_line(line, monkeypatch):
    program, *arguments = shlex.split(line)
    if program == "python":
        monkeypatch.setattr(sys, "argv", arguments)
        runpy.run_path(arguments[0], run_name="__main__")
        return ""
    typed = type_in(*arguments)
    assert typed.status == 0, typed.err
    return typed.out


def test_the_tutorial_works_as_written(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    printed = ""
    for kind, text in blocks("tutorial"):
        if named := re.match(r"# (\S+)\n", text):
            Path(named[1]).write_text(text)
        elif kind == "sh":
            printed = "".join(run_line(line, monkeypatch) for line in text.splitlines())
        elif kind == "py":
            exec(text, {})
            printed = capsys.readouterr().out
        else:
            assert set(text.splitlines()) <= set(printed.splitlines())
    assert (tmp_path / "results/wave-2.nc").exists()
