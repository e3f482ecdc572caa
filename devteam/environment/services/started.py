"""Finds the servers that a CI job starts in its steps, with `docker run` or with an action."""

import argparse
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress

from devteam.environment.services.job import TestJob
from devteam.environment.services.kinds import base_name, kind_of
from devteam.environment.services.variables import filled
from devteam.environment.workflows import ports_of
from devteam.sandbox.protocol import Service

# The actions for these servers need no input but a version. Those for Postgres and MySQL each name a login differently.
_ACTION = re.compile(r"(?i)[\w-]+/(?:[\w-]*-)?(redis|mongo)(?:db)?(?:-[\w-]+)?@")
_DOCKER_RUN = re.compile(r"(?:sudo )?docker (?:container )?run(?=.*(?: -[a-z]{0,2}d[a-z]{0,2} | --detach|&$)) (.*)")
_OPTIONS = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
_OPTIONS.add_argument("-e", "--env", action="append", default=[])
_OPTIONS.add_argument("-p", "--publish", action="append", default=[])
_OPTIONS.add_argument("--name")


def started_services(job: TestJob) -> list[Service]:
    services = []
    for step in job.job.steps:
        if step.runs and (action := _ACTION.match(step.uses)):
            name = action[1].lower()
            version = next((value for key, value in step.inputs.items() if key.endswith("version")), "latest")
            services.append(Service(name, f"{name}:{version.removesuffix('.x')}"))
    for line in job.before:
        with suppress(ValueError, argparse.ArgumentError):
            if (call := _DOCKER_RUN.match(line.text)) and (service := _run_by_docker(call[1], line.variables)):
                services.append(service)
    return services


def _run_by_docker(arguments: str, variables: Mapping[str, str]) -> Service | None:
    words = [filled(word, variables) or "" for word in shlex.split(arguments) if word != "&"]
    for position, image in enumerate(words):
        if kind_of(image) and words[position - 1] not in ("--name", "--hostname", "-v", "--volume", "--tmpfs"):
            options = _OPTIONS.parse_known_args(words[:position])[0]
            given = dict(entry.partition("=")[::2] for entry in options.env if "=" in entry and "${{" not in entry)
            command = tuple(words[position + 1 :])
            return Service(options.name or base_name(image), image, command, given, ports_of(options.publish))
    return None
