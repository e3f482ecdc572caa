from devteam.cli import main

main()
