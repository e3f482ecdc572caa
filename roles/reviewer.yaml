prompt: You are the reviewer.
temperature: 0
phases:
  review: |
    The code passes all its tests, so it is most likely right. If it follows the spec, reply {"findings": []}.
    Report a finding only if you can name an input for which it prints the wrong thing. Style is no finding.
