"""Simulated MR-ultrasound pairs. They only ever train and test; none is shown as a patient's image."""
