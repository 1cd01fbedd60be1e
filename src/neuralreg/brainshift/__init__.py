"""The brain-shift engine: a D²BGAN generator that aligns preoperative MR with intraoperative ultrasound."""
