from widebench.cli.app import main

main()
