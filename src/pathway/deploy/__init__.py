"""One guarded rollout: the gates, the image, the trigger and the poll."""
