# How a role's command ended.
not_run: "not run: the command {{ problem }}"
broke_off: "stopped: it {{ cause or 'broke the shell' }}. Its changes to files are lost"
timed_out: "stopped: it did not end within {{ seconds }} s"
wrote_too_much: "{{ ending }}. It wrote too much into the project, so its changes to files are undone"
