only_unittest: unittest, as the project has no pytest
django: Django's test runner (`{{ command }}`), as classes that derive from those of django.test, without pytest
