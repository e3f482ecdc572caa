# What a role hears from the project's linters, and why the tester's answer to them is refused.
unformatted: The file is not formatted.
fails_now: It fails with the change, and does not without it.
blanket: "`{{ comment }}` silences too much. Fix the error, or silence one named rule on one line and say why."
users_settings: This is with the project's own settings. Your edit to {{ paths | join(", ") }} does not count.
only_your_tests: Only edit {{ paths | join(", ") }}, and delete nothing. Leave {{ path }} as it was.
still_errors: |
  The linters still find errors:
  {{ errors }}
weaker_tests: Your tests must check what they did before. As many must pass with the change, and no more without it.
