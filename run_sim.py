"""Run the simengine command from a checkout: `python run_sim.py run scenarios/synthetic.toml`."""

from simengine.cli import main

if __name__ == "__main__":
    main()
