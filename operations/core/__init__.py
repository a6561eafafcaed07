"""Where code decides: policy, the gate and the store. Start with `policy.py`, then `gate.py`."""
