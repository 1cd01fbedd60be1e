from neuralreg.cli.main import main

main()
