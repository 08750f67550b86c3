# Copy this to .github/workflows/fuselab.yml. Set the variable FUSELAB_REPOSITORY to where your copy of fuselab is,
# and FUSELAB_COMMIT to the commit of it to use. Put a profile at .github/fuselab.toml.
name: fuselab

# No event of a pull request starts it: `pull_request` would take the workflow from the head, and GitHub blocks the
# kind that does not on public repositories. fuselab finds each new head itself, and fetches it once it is trusted.
on:
  schedule:
    - cron: "7-59/10 * * * *" # a visit that finds nothing new costs a few requests
  issue_comment:
    types: [created]
  workflow_dispatch:

permissions:
  contents: read
  pull-requests: write
  statuses: write

jobs:
  measure:
    if: github.event_name != 'issue_comment' || contains(github.event.comment.body, '/fuselab run')
    runs-on: [self-hosted, linux] # add your GPU runner's label, so that it is always the same machine
    timeout-minutes: 360
    # Every job visits every pull request, so one that is dropped from the queue loses nothing.
    concurrency: fuselab-gpu
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.repository.default_branch }}
          sparse-checkout: .github
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.FUSELAB_REPOSITORY }}
          ref: ${{ vars.FUSELAB_COMMIT }}
          path: fuselab
          persist-credentials: false
      - uses: ./fuselab/deploy/action
        with:
          profile: .github/fuselab.toml
          name: gpu
          webhook: ${{ secrets.FUSELAB_WEBHOOK }}
