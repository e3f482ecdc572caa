from devteam.workspace.guides import conventions_in

RULES = "Patches:\n\n- Follow the style of the file.\n- Add an entry to CHANGES.rst.\n"
CHAT = "You should ask questions on Discord.\n\nInstall the tools with pip.\n\n" * 40


def test_only_a_long_contributing_file_is_cut_down_to_its_rules():
    assert conventions_in("CONTRIBUTING.md", CHAT + RULES).split() == [*RULES.split()[1:], "[...]"]
    assert conventions_in("CONTRIBUTING.md", RULES) == RULES
    assert conventions_in("AGENTS.md", CHAT) == CHAT


def test_an_introduction_is_dropped_with_the_command_that_it_introduces():
    text = CHAT + "You should run:\n\n    make test\n\nYou must:\n\n- Follow the style.\n"
    assert conventions_in("CONTRIBUTING.md", text).split() == ["You", "must:", "-", "Follow", "the", "style.", "[...]"]
