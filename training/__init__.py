"""Sources, splits, fitting, distillation and export. Installs as `labeler.training`."""
