- id: pathway
  name: pathway audit
  description: Fail a commit that stops a value or a file from reaching production.
  entry: pathway audit --no-record --base HEAD
  language: python
  pass_filenames: false
  always_run: true
