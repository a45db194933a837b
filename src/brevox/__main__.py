from brevox.cli import main

main()
