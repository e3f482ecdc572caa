# The tools that devteam knows, in the order in which they run. `Tool` in tools.py explains the keys.
ruff check:
  family: python
  package: ruff
  hooks: [ruff, ruff-check]
  settings: \.?ruff\.toml
  section: ruff
  flags: --no-fix --no-cache --output-format=pylint
  file_flags: --force-exclude
  ignore: '#\s*(?i:noqa)|#\s*ruff: *(noqa|disable|ignore|file-ignore)'
  blanket: '#\s*(?i:noqa)(?!: *\w)|#\s*(ruff|flake8): *noqa|#\s*ruff: *(disable|file-ignore)'
  header: "# ruff: noqa: RULES"
flake8:
  family: python
  companions: flake8-.*|.*-flake8|pep8-naming|darglint2?|wemake-.*|hacking|pycodestyle|pyflakes
  settings: \.flake8
  section: flake8
  flags: --format=default --jobs=1
  ignore: '#\s*(?i:noqa)'
  blanket: '#\s*(?i:noqa)(?!: *\w)|#\s*flake8[:=] *noqa'
  header: "# flake8: noqa"
pyflakes:
  family: python
pycodestyle:
  family: python
  section: pycodestyle
  blanket: '#\s*no(qa|pep8)'
pylint:
  family: python
  companions: pylint[-_].*|perflint|astroid
  settings: \.?pylintrc(\.toml)?
  section: pylint
  flags: --output-format=parseable --persistent=n --jobs=1
  default: --recursive=y .
  exit_codes: [2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30]
  ignore: '#\s*pylint: *disable'
  blanket: '#\s*pylint: *(skip-file|disable(-next)? *= *(all|[CRWEF])\b(?!-))|^#\s*pylint: *disable *='
  header: "# pylint: skip-file"
mypy:
  family: python
  kind: types
  companions: &stubs types-.*|.*-stubs(-.*)?|.*mypy.*|.*-types
  settings: \.?mypy\.ini
  section: mypy
  hook_arguments: --ignore-missing-imports --scripts-are-modules
  flags: --no-pretty --no-color-output --show-error-codes --cache-dir=/dev/null
  ignore: '#\s*type: *ignore'
  blanket: '#\s*type: *ignore(?! *\[)|#\s*mypy: *(ignore|disable|allow|no-)|@(typing\.)?no_type_check'
  header: "# mypy: ignore-errors"
pyright: &pyright
  family: python
  kind: types
  companions: *stubs
  settings: pyrightconfig\.json
  section: pyright
  warnings_fail: --warnings
  default: ""
  ignore: '#\s*(type|pyright): *ignore'
  blanket: '#\s*(type|pyright): *ignore(?! *\[)|#\s*pyright: *(basic|standard|\w+ *= *(false|none))'
  header: "# type: ignore"
basedpyright:
  <<: *pyright
  section: basedpyright
  warnings_fail: basedpyright
ty check:
  family: python
  kind: types
  package: ty
  hooks: [ty]
  companions: *stubs
  settings: ty\.toml
  section: ty
  default: ""
  flags: --output-format=concise
  warnings_fail: --error-on-warning
  ignore: '#\s*(type|ty): *ignore'
  blanket: '#\s*(type|ty): *ignore(?! *\[)'
isort:
  family: python
  kind: imports
  settings: \.isort\.cfg
  section: isort
  dropped: -c|--df
  # It would otherwise set the mode of a new file, which the process sandbox forbids, and still end well.
  flags: --overwrite-in-place
  broken: Unable to parse file
  file_flags: --filter-files
  blanket: '#\s*isort: *(skip_file|off)'
black:
  family: python
  kind: format
  hooks: [black, black-jupyter]
  section: black
  blanket: '#\s*fmt: *off'
ruff format:
  family: python
  kind: format
  package: ruff
  hooks: [ruff-format]
  section: ruff.format
  flags: --no-cache
  file_flags: --force-exclude
  blanket: '#\s*fmt: *off'

eslint: &eslint
  family: node
  settings: eslint\.config\.\w+|\.eslint(rc(\.\w+)?|ignore)|eslint-suppressions\.json
  section: eslintConfig
  dropped: -f \S+|-o \S+
  flags: --format=stylish --no-color
  warnings_fail: --max-warnings|--deny-warnings
  ignore: (//|/\*)\s*(es|ox)lint-disable
  blanket: (//|/\*)\s*(es|ox)lint(-disable(?!-)|-disable(-next)?-line\s*($|\*/|--)| +[\w@/-]+ *:)
oxlint:
  <<: *eslint
  settings: \.oxlintrc\.jsonc?|oxlint\.config\.\w+|\.eslintignore
  section: ""
  flags: --format=unix
xo:
  <<: *eslint
  settings: \.?xo[.-]config(\.\w+)?
  section: xo
  flags: --reporter=stylish
  default: ""
standard:
  <<: *eslint
  settings: ""
  section: standard
  flags: ""
  default: ""
biome check:
  family: node
  package: "@biomejs/biome"
  calls: [biome check, biome ci, biome lint]
  hooks: [biome-check, biome-ci, biome-lint]
  settings: biome\.jsonc?
  flags: --reporter=github --max-diagnostics=5000 --colors=off
  warnings_fail: --error-on-warnings
  file_flags: --no-errors-on-unmatched --files-ignore-unknown=true
  suffixes: &web .js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte .json .jsonc .css
  ignore: biome-ignore
  blanket: "biome-ignore-(all|start)|biome-ignore lint:"
tsc: &tsc
  family: node
  kind: types
  package: typescript
  settings: tsconfig[\w.-]*\.json
  suffixes: *web
  flags: --pretty false
  default: ""
  usual: --noEmit
  exit_codes: [1, 2]
  # After an error in its settings, it checks no types.
  broken: '^(\S+\.json\(\d+,\d+\): )?error TS'
  ignore: "@ts-expect-error"
  blanket: "@ts-(nocheck|ignore)"
tsgo:
  <<: *tsc
  package: "@typescript/native-preview"
vue-tsc:
  <<: *tsc
  package: vue-tsc
prettier: &prettier
  family: node
  kind: format
  settings: \.prettier(rc(\.\w+)?|ignore)|prettier\.config\.\w+
  section: prettier
  suffixes: .js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte .json .jsonc .css .scss .less .html .md .mdx .yaml .yml
  dropped: -[clw]
  run: prettier --write
  file_flags: --ignore-unknown
oxfmt:
  <<: *prettier
  settings: \.oxfmtrc\.jsonc?|oxfmt\.config\.\w+|\.prettierignore
  section: ""
  run: oxfmt
  file_flags: --no-error-on-unmatched-pattern
biome format:
  family: node
  kind: format
  package: "@biomejs/biome"
  calls: [biome format, biome check, biome ci]
  hooks: [biome-format, biome-check, biome-ci]
  settings: biome\.jsonc?
  suffixes: *web
  dropped: --(error-on-warnings|\w+-enabled=\S+|unsafe)
  run: biome format --write
  file_flags: --no-errors-on-unmatched --files-ignore-unknown=true

go vet:
  family: go
  hooks: [go-vet, go-vet-mod, go-vet-repo-mod]
  declared: {go.mod: module}
  default: ./...
  broken: "^vet: "
golangci-lint run:
  family: go
  package: golangci-lint
  hooks: [golangci-lint, golangci-lint-full]
  action: golangci/golangci-lint-action
  settings: \.golangci\.(ya?ml|toml|json)
  dropped: --new(-from\S+ \S+|-from\S+)?
  flags: --max-issues-per-linter=0 --max-same-issues=0 --color=never
  default: ./...
  broken: level=error
  ignore: //\s*nolint
  blanket: //\s*nolint(?!:(?!all\b))
gofmt:
  family: go
  kind: format
  hooks: [go-fmt, gofmt]
  declared: {go.mod: module}
  dropped: -[ldw]
  run: gofmt -w
  file_flags: -e

cargo clippy:
  family: rust
  hooks: [clippy, cargo-clippy]
  settings: \.?clippy\.toml
  section: lints
  declared: {Cargo.toml: 'lints\.clippy'}
  flags: --offline --message-format=short
  default: ""
  exit_codes: [101]
  warnings_fail: " (-D|--deny)"
  # An old error in one crate would otherwise keep it from checking those that use the crate.
  lenient: --cap-lints=warn
  broken: 'error\[E\d+\]'
  ignore: '#\[(allow|expect)\('
  blanket: '#!\[(allow|expect)\(|#\[(allow|expect)\([^)]*\b(warnings|clippy::(all|pedantic))\b'
cargo fmt:
  family: rust
  kind: format
  hooks: [fmt, cargo-fmt, rustfmt]
  settings: \.?rustfmt\.toml
  default: ""

mvn checkstyle:check:
  family: java
  settings: &checkstyle '[\w.-]*(checkstyle|suppressions)[\w.-]*\.xml|pom\.xml|build\.gradle(\.kts)?'
  declared: {pom.xml: maven-checkstyle-plugin}
  calls: []
  flags: --offline --batch-mode
  default: ""
  ignore: '@SuppressWarnings\(.*checkstyle'
  blanket: CHECKSTYLE[:. ]?OFF(?!:)|@SuppressWarnings\("(checkstyle:)?all
gradle checkstyleMain checkstyleTest:
  family: java
  settings: *checkstyle
  declared: {build.gradle: &applied '(?m)^\s*(id\W+|apply\W+plugin\W+|`?)checkstyle\W*$', build.gradle.kts: *applied}
  calls: []
  flags: --offline --continue --console=plain
  default: ""
  blanket: CHECKSTYLE[:. ]?OFF(?!:)|@SuppressWarnings\("(checkstyle:)?all
mvn spotless:apply:
  family: java
  kind: format
  declared: {pom.xml: spotless-maven-plugin}
  calls: []
  flags: --offline --batch-mode
  default: ""
  blanket: spotless:off
gradle spotlessApply:
  family: java
  kind: format
  declared: {build.gradle: diffplug\.spotless, build.gradle.kts: diffplug\.spotless}
  calls: []
  flags: --offline --console=plain
  default: ""
  blanket: spotless:off
