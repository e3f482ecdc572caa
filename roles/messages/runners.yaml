only_unittest: unittest, as the project itself does not use pytest
django: Django's test runner (`{{ command }}`), as classes that derive from those of django.test, without pytest
