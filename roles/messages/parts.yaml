# For a weak model that writes a command one function at a time. The rest is in ../profiles/small.yaml.
invalid_python: "`{{ name }}` is not valid Python: {{ error }}."
# These take the place of the command's usage line in the sentences of the spec.
the_function: The function
the_program: The program
