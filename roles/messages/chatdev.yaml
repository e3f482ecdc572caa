# The words that `devteam team import-chatdev` puts into a company's prompts.
undescribed_role: You are the {{ name }}.

# In place of ChatDev's placeholders of these names.
task: the spec above
description: the spec above
codes: the code above
comments: the review findings above
test_reports: the failing checks above
unimplemented_file: the unfinished code above
