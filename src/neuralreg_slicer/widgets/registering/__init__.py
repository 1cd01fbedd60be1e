"""The panel's first step: inputs, settings and the job."""
