from fastaeg.cli import main

main()
