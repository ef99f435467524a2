"""Estimators: Kalman filters, eMOSAIC's responsibilities and mixtures, and on-line fits."""
