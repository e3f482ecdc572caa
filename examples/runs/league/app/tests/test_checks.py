"""The team's checks, written from the spec."""


def test_1_the_example_from_the_spec(shell):
    # R1, R2, R4, R5, R6
    shell("printf 'Red Lions 2-1 Owls\\nOwls 0-0 Bees\\n' > r.txt", '')
    shell('python main.py r.txt', '1. Red Lions P1 W1 D0 L0 GD+1 3 pts\n2. Bees P1 W0 D1 L0 GD+0 1 pts\n3. Owls P2 W0 D1 L1 GD-1 1 pts')


def test_2_no_results_is_not_an_error(shell):
    # R3, R9
    shell("printf '' > r.txt", '')
    shell('python main.py r.txt', 'No matches')
    shell("printf '\\n \\t\\n\\n' > r.txt", '')
    shell('python main.py r.txt', 'No matches')


def test_3_goals_scored_then_alphabetical_order_ignoring_case_and_accents(shell):
    # R7, R8, R19
    shell("printf 'Owls 1-1 Éclairs\\nBees 1-1 ants\\nZebras 2-2 Yaks\\n' > r.txt", '')
    shell('python main.py r.txt', '1. Yaks P1 W0 D1 L0 GD+0 1 pts\n2. Zebras P1 W0 D1 L0 GD+0 1 pts\n3. ants P1 W0 D1 L0 GD+0 1 pts\n4. Bees P1 W0 D1 L0 GD+0 1 pts\n5. Éclairs P1 W0 D1 L0 GD+0 1 pts\n6. Owls P1 W0 D1 L0 GD+0 1 pts')


def test_4_a_file_that_cannot_be_read(shell):
    # R10, R13, R14
    shell('python main.py', 'error: cannot read file', exit_code=1)
    shell('python main.py missing.txt', 'error: cannot read file', exit_code=1)
    shell('python main.py .', 'error: cannot read file', exit_code=1)


def test_5_spacing_bom_crlf_leading_zeros_repeats_and_extra_arguments(shell):
    # R15, R16, R20, R21, R22
    shell("printf '\\357\\273\\277Red Lions 2-1 Owls\\r\\n\\r\\n  Red \\t Lions\\t02-01  Owls ' > r.txt", '')
    shell('python main.py r.txt extra', '1. Red Lions P2 W2 D0 L0 GD+2 6 pts\n2. Owls P2 W0 D0 L2 GD-2 0 pts')


def test_6_names_are_normalised_and_case_tells_teams_apart(shell):
    # R17, R18, R19
    shell("printf 'owls 0-0 Owls\\nMünchen 1-0 Bees\\nMu\\314\\210nchen 1-0 Bees\\n' > r.txt", '')
    shell('python main.py r.txt', '1. München P2 W2 D0 L0 GD+2 6 pts\n2. Owls P1 W0 D1 L0 GD+0 1 pts\n3. owls P1 W0 D1 L0 GD+0 1 pts\n4. Bees P2 W0 D0 L2 GD-2 0 pts')


def test_7_a_name_may_start_with_an_accented_letter_that_has(shell):
    # R2, R17
    shell("printf '\\341\\273\\214\\314\\200y\\341\\273\\215\\314\\201 1-0 Bees\\n' > r.txt", '')
    shell('python main.py r.txt > out.txt', '')
    shell("printf '1. \\341\\273\\214\\314\\200y\\341\\273\\215\\314\\201 P1 W1 D0 L0 GD+1 3 pts\\n2. Bees P1 W0 D0 L1 GD-1 0 pts\\n' | cmp - out.txt", '')


def test_8_and_come_after_b_whether_or_not_a_stroke_counts(shell):
    # R7, R19
    shell("printf 'Łódź 0-0 Bees\\nØrn 1-1 Ants\\n' > r.txt", '')
    shell('python main.py r.txt', '1. Ants P1 W0 D1 L0 GD+0 1 pts\n2. Ørn P1 W0 D1 L0 GD+0 1 pts\n3. Bees P1 W0 D1 L0 GD+0 1 pts\n4. Łódź P1 W0 D1 L0 GD+0 1 pts')


def test_9_output_is_utf_8_even_when_the_environment_s_encoding(shell):
    # R17
    shell("printf 'München 1-0 Bees\\n' > r.txt", '')
    shell('PYTHONIOENCODING=ascii python main.py r.txt', '1. München P1 W1 D0 L0 GD+1 3 pts\n2. Bees P1 W0 D0 L1 GD-1 0 pts')
