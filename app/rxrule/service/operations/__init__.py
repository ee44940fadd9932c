"""What a user can ask of the service, as plain functions of a `Service`.

The API, the pages and CDS Hooks all call these, so they cannot disagree. An operation blocks unless it is `async`. It
refuses bad input with `InputError`, and anything else with an error from `rxrule.service.errors`.
"""
