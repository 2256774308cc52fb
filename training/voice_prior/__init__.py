"""Training of the learned voice prior. Run `python -m training.voice_prior.train --help`."""
