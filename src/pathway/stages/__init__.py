"""The dry run. One module a stage: state in, state out, and a need for each thing that the stage uses."""
