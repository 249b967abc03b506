from parksight.cli import main

main(prog_name="parksight")
