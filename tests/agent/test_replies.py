"""Each block of a reply is applied as meant or refused with a reason, and untouched lines keep their bytes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from devteam.agent.replies.changes import proposal_in, rewritten
from devteam.core.errors import UnusableReply
from devteam.core.secrets import Secrets
from devteam.model.thinking import without_thinking
from devteam.sandbox.protocol import File
from tests.samples import file

CONFIG = "service: ferry\nworkers: 2\nqueue: crossings\ntimeout: 30\n"
CHANGED = CONFIG.replace("2", "8")
PROJECT = {"deploy.yaml": CONFIG, "old.html": "<h1>Offer</h1>\n<p>Ends in May.</p>\n", "logo.png": b"\x89\0"}
CLEAN = file(CHANGED, "deploy.yaml", "yaml")


def proposal(reply, project=PROJECT, request="Set workers to 8."):
    files = {path: File(text if isinstance(text, bytes) else text.encode()) for path, text in project.items()}
    return proposal_in(without_thinking(reply), files, files, request, "", Secrets())


def outcome(*arguments, **options):
    """The changed files, or the kind of refusal."""
    try:
        return {
            path: new and new.data.decode("latin-1") for path, new in proposal(*arguments, **options).changes.items()
        }
    except UnusableReply as refusal:
        return refusal.reason


def edit(search, replace, name="deploy.yaml"):
    return file(f"<<<<<<< SEARCH\n{search}\n=======\n{replace}\n>>>>>>> REPLACE\n", name, "")


@pytest.mark.parametrize(
    "reply",
    [
        "DELETE old.html",
        "- Deleted `old.html`.",
        "**old.html** (deleted)",
        "old.html (delete this file)\n```html\n```",
        "```sh\ngit rm old.html\n```",
        "*** Delete File: old.html",
    ],
)
def test_a_reply_can_delete_a_file(reply):
    assert outcome(reply) == {"old.html": None}


@pytest.mark.parametrize("husk", ["", "<!-- This file is no longer used. -->\n"])
def test_an_empty_block_deletes_only_what_the_request_removes(husk):
    reply = file(husk, "old.html", "html")
    assert outcome(reply, request="Remove the file `old.html`.") == {"old.html": None}
    assert outcome(reply, request="Remove the heading from old.html.") in ("empty", "dropped")


@pytest.mark.parametrize("reply", ["RENAME logo.png -> img/logo.png", "```bash\nmv logo.png img/\n```"])
def test_a_renamed_file_keeps_its_bytes(reply):
    assert outcome(reply) == {"logo.png": None, "img/logo.png": "\x89\0"}


def test_a_renamed_file_can_be_edited_in_the_same_reply():
    reply = "RENAME deploy.yaml -> ship.yaml\n\n" + edit("workers: 2", "workers: 8", "ship.yaml")
    assert outcome(reply) == {"deploy.yaml": None, "ship.yaml": CHANGED}


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("DELETE missing.html", "no-files"),
        ("RENAME old.html -> deploy.yaml", "forbidden"),
        ("RENAME old.html -> ../out.html", "unsafe-path"),
        (CLEAN + "Then:\n```sh\nsed -i s/May/June/ old.html\n```", "command"),
        (CLEAN + "Also add this to the results page:\n```html\n<p>Eight workers.</p>\n```", "ambiguous"),
        (CLEAN + "And this goes in the page:\n```html\n<p>Eight workers.</p>\n```", "ambiguous"),
        (CLEAN + "old.html\n<<<<<<< SEARCH\na\n=======\nb\n>>>>>>> REPLACE\n", "patch"),
        (CLEAN + "```diff\n-<h1>Offer</h1>\n+<h1>Sale</h1>\n```", "patch"),
        (CLEAN + file("workers: 9\n", "deploy.yaml", "yaml"), "ambiguous"),
        (CLEAN + "In deploy.yaml you could also set:\n```yaml\nretries: 3\n```", "ambiguous"),
        (file("# file: a.py\nA = 1\n# file: b.py\nB = 1\n", ""), "ambiguous"),
        (edit("workers: 2", "workers: 8").replace("REPLACE\n", "REPLACE\nretries: 3\n"), "edit"),
    ],
)
def test_what_cannot_be_applied_is_refused(reply, reason):
    assert outcome(reply) == reason


@pytest.mark.parametrize(
    "aside",
    [
        "Run it with:\n```sh\nferry deploy.yaml\n```",
        "The line in deploy.yaml is now:\n```yaml\nworkers: 8\n```",
        "It was:\n```yaml\nworkers: 2\n```",
        "old.html (unchanged)\n```html\n```",
    ],
)
def test_a_block_that_is_no_file_is_named(aside):
    read = proposal(CLEAN + "\n" + aside)
    assert (read.changes, len(read.left_out)) == ({"deploy.yaml": File(CHANGED.encode())}, 1)


def test_prose_about_an_api_deletes_nothing():
    assert outcome(f"{CLEAN}\nDELETE /boats/1\n\nRemove old.html from the menu later.") == {"deploy.yaml": CHANGED}


@pytest.mark.parametrize(
    "body",
    [
        "--- a/deploy.yaml\n+++ b/deploy.yaml\n@@ -2 +2 @@\n-workers: 2\n+workers: 8\n",
        " service: ferry\n-workers: 2\n+workers: 8\n queue: crossings\n timeout: 30\n",
        "*** Begin Patch\n*** Update File: deploy.yaml\n@@\n-workers: 2\n+workers: 8\n*** End Patch\n",
        "------- SEARCH\nworkers: 2\n=======\nworkers: 8\n+++++++ REPLACE\n",
        "service: ferry\n<<<<<<< ORIGINAL\nworkers: 2\n=======\nworkers: 8\n>>>>>>> UPDATED\nqueue: crossings\n",
        "<search>\nworkers: 2\n</search>\n<replace>\nworkers: 8\n</replace>\n",
        "FIND:\nworkers: 2\nREPLACE WITH:\nworkers: 8\n",
        "2c2\n< workers: 2\n---\n> workers: 8\n",
        "1| service: ferry\n2| workers: 8\n3| queue: crossings\n4| timeout: 30\n",
    ],
)
def test_a_patch_is_never_saved_as_the_file(body):
    assert outcome(file(body, "deploy.yaml", "yaml")) == "patch"


def test_a_file_may_be_about_patches():
    patch = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n"
    guide = f"# Upgrade\n\n```diff\n{patch}```\n"
    reply = file(patch, "fix.patch", "diff") + f"guide.md\n````markdown\n{guide}````\n"
    assert outcome(reply) == {"fix.patch": patch, "guide.md": guide}


@pytest.mark.parametrize("underline", ["=====", "=======", "========="])
@pytest.mark.parametrize("quoted", ["Install\n{}\nRun it.", "Run it.", "Install\n{}"])
def test_an_underline_is_not_taken_for_the_divider(underline, quoted):
    text, search = f"Install\n{underline}\nRun it.\n", quoted.format(underline)
    replace = f"{search}\n\nNotes\n{underline}"
    assert outcome(edit(search, replace, "a.rst"), {"a.rst": text}) == {"a.rst": text.replace(search, replace)}


@pytest.mark.parametrize(
    "heading",
    ["## {}", "**{}**", "File: {}", "// File: {}", "{}", "=== {} ===", "--- {} ---", "<!-- {} -->", "### `{}`"],
)
@pytest.mark.parametrize("label", ["deploy.yaml", "Here is the file."])
def test_a_name_inside_the_fence_stays_out_of_the_file(heading, label):
    reply = file(f"{heading.format('deploy.yaml')}\n{CHANGED}", label, "yaml")
    assert outcome(reply) == {"deploy.yaml": CHANGED}


def test_a_comment_with_the_files_name_that_was_there_stays():
    heading = "# deploy.yaml\n"
    assert outcome(file(heading + CHANGED, "deploy.yaml"), {"deploy.yaml": heading + CONFIG}) == {
        "deploy.yaml": heading + CHANGED
    }


NAMES = ["pages/[id].js", "app/(shop)/[...slug]/page.tsx", "src/routes/+page.svelte", "App.vue", "main.tf", "bin/run"]
NAMES += ["routes/$id.tsx", "CODEOWNERS", "Justfile", "schema.graphql", "[slug].astro", "docs/café.md", "_app.js"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("label", ["{}", "### `{}` (new)", "**File:** {}", "Create `{}`:"])
def test_any_new_name_is_kept_or_asked_for(name, label):
    result = outcome(CLEAN + file("one line\n", label.format(name), ""), request=f"Add {name}.")
    assert result == {"deploy.yaml": CHANGED, name: "one line\n"}


def test_a_name_with_a_space_can_be_quoted():
    assert outcome(file("Hello.\n", "`docs/User Guide.md`", "md")) == {"docs/User Guide.md": "Hello.\n"}


DRAFT = file("workers: 1\n", "old.html", "yaml")


@pytest.mark.parametrize(
    "form",
    [
        "[THINK]{0}[/THINK]{1}",
        "<thought>{0}</thought>\n{1}",
        "◁think▷{0}◁/think▷{1}",
        "<seed:think>{0}</seed:think>{1}",
        "<|begin_of_thought|>{0}<|end_of_thought|>\n<|begin_of_solution|>{1}<|end_of_solution|>",
        "<|START_THINKING|>{0}<|END_THINKING|><|START_RESPONSE|>{1}<|END_RESPONSE|>",
        "<|channel|>analysis<|message|>{0}<|end|><|start|>assistant<|channel|>final<|message|>{1}",
        "Let me see.\n<scratchpad>{0}</scratchpad>\n<answer>\n{1}</answer>",
        "<think>{0}</think>\n{1}\n<reflection>{0}</reflection>",
        "{0}[/THINK]\n{1}",
    ],
)
def test_reasoning_under_any_tag_is_no_answer(form):
    assert outcome(form.format(DRAFT, CLEAN)) == {"deploy.yaml": CHANGED}


def test_such_tags_inside_a_file_stay():
    text = "<analysis>\nwords\n</analysis>\n[thinking]\n"
    assert outcome(file(text, "a.xml", "xml")) == {"a.xml": text}


WORDS = ["anchor", "buoy", "cabin", "deck", "engine", "flag", "galley", "helm", "island", "jetty", "keel", "lantern"]
LANGUAGES = {
    "a.css": ".{} {{ color: red; }}\n",
    "a.json": '  "{}": "word",\n',
    "a.md": "- The {} is explained here.\n",
    "a.sql": "INSERT INTO parts VALUES ('{}');\n",
    "a.go": "var {} = 1\n",
    "a.html": "<li>{}</li>\n",
}


@pytest.mark.parametrize("path", LANGUAGES)
def test_a_rewrite_may_lose_only_what_the_request_names(path):
    def text(words):
        return "".join(map(LANGUAGES[path].format, words))

    def rewrite(words, request="Add mast."):
        return outcome(file(text(words), path, ""), {path: text(WORDS)}, request)

    assert rewrite([*WORDS, "mast"]) == {path: text([*WORDS, "mast"])}
    assert rewrite(["mast"]) == rewrite(["mast", *WORDS[:8]]) == "dropped"
    assert rewrite([f"other{number}" for number in range(12)]) == "dropped"
    assert rewrite(WORDS[5:], f"Remove {', '.join(WORDS[:5])}.") == {path: text(WORDS[5:])}
    assert rewrite(WORDS[5:], "Remove anchor.") == "dropped"


@pytest.mark.parametrize("placeholder", ["// ...", "/* ... the others ... */", "<!-- snip -->", "# (more of these …)"])
def test_a_placeholder_for_a_few_lines_is_refused(placeholder):
    text = "".join(f"{word} = 1\n" for word in WORDS)
    assert outcome(file(text.replace("buoy = 1\ncabin = 1", placeholder), "a.js"), {"a.js": text}) == "elided"


def test_lines_can_go_with_their_section_by_an_edit_or_by_moving():
    rest = "# Use\n\nRun it.\n"
    section = "# Install\n\n" + "".join(f"Fit the {word}.\n" for word in WORDS)
    project, shorter = {"a.md": section + rest}, file(rest, "a.md", "md")
    assert outcome(shorter, project, "Tidy the page.") == "dropped"
    assert outcome(shorter, project, "Drop the Install section.") == {"a.md": rest}
    assert outcome(edit(section.strip(), "", "a.md"), project, "Tidy the page.") == {"a.md": f"\n{rest}"}
    assert outcome(shorter + file(section, "b.md", "md"), project, "Split it.") == {"a.md": rest, "b.md": section}


@pytest.mark.parametrize(
    "first", [b"; Caf\xe9 \x80\r\n", b"; \x81\x8d \xe9\n", b"\xef\xbb\xbf; a  \n", b"; \x93\xfa\x96{\r"]
)
def test_lines_that_an_edit_does_not_touch_keep_their_bytes(first):
    last = b"tea = 2 \t\nend = 1"
    changes = proposal(edit("soup = 4\ntea = 2", "soup = 5\ntea = 2", "a.ini"), {"a.ini": first + b"soup = 4\n" + last})
    assert changes.changes["a.ini"].data == first + b"soup = 5\n" + last


def test_a_new_line_gets_the_files_encoding_or_is_refused():
    project = {"a.ini": b"; Caf\xe9\nsoup = 4\n"}
    assert outcome(edit("soup = 4", "soup = 5 €", "a.ini"), project) == {"a.ini": "; Caf\xe9\nsoup = 5 \x80\n"}
    assert outcome(edit("soup = 4", "soup = 5 → 6", "a.ini"), project) == "encoding"


@given(
    st.lists(st.sampled_from([b"a", b"b ", b"\n", b"\r\n", b"\r", b"\xe9", b"\xc3\xa9", b"\x81", b"\x0c"])).map(
        b"".join
    )
)
def test_a_line_put_before_any_file_leaves_the_rest_as_it_was(data):
    old = File(b"first\n" + data)
    if old.text:
        shown = old.text.replace("\r\n", "\n").replace("\r", "\n")
        assert rewritten("a", old, f"new\n{shown}", Secrets()).data.endswith(old.data)
