# How a role remembers a conversation with the user.
remembered: "The user said: {{ text[:3000] }}"
earlier: (earlier) {{ text[:500] }}
