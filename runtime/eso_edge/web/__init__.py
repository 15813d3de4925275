"""The two pages: `app` is the read-only status page with its JSON and metrics, `review_app` the review page.

They share `base_app`, `access`, `excerpts`, `pictures` and `spectrogram`.
"""
