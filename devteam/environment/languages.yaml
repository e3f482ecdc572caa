# What devteam knows of the languages that no ecosystem has.

# A tester can write in these, and the tests run through a test command of the user's.
suffixes:
  Ruby: .rb
  PHP: .php
  C: .c
  C++: .cpp
  Shell: .sh

# For the languages whose tests are known by their content, and not by the file's name. Each is a regular expression.
test_markers:
  .java .kt .scala .groovy: '@(Parameterized)?Test\b|extends \w*(TestCase|Suite|Spec|Specification)\b'
  .rs: '#\[(\w+::)?test\]'
  .cs .fs: '\[<?(Fact|Theory|Test|TestCase|TestMethod)\b'
  .php .swift .rb: '(extends|:|<) [\w\\:]*(TestCase|Minitest::Test)\b'
  .c .cc .cpp .cxx: '(?m)^(TEST|TEST_F|TEST_CASE|BOOST_AUTO_TEST_CASE)\('
  .exs: 'use ExUnit\.Case'
  .dart: 'package:(flutter_)?test/'
