only_unittest: unittest, as the project has no pytest
