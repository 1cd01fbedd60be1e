from neuralreg.cli.main import run

run()
