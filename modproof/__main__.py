from modproof.cli.main import main

main()
