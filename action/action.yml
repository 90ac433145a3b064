name: cargo-zeroalloc
description: Shows on each pull request which hot paths began to allocate, on which line, and from which commit.

inputs:
  command:
    description: "`check` measures and comments, `archive` only builds, and `comment` posts saved reports."
    default: check
  token:
    description: Writes the comment, and fetches the base of a private repository.
    default: ${{ github.token }}
  working-directory:
    description: The folder to run in. `config-file`, `archive` and `include` are relative to it.
    default: .
  config-file:
    description: The entries. By default the nearest zeroalloc.toml.
  filter:
    description: Only entries whose names contain one of these lines.
  device:
    description: "What to do with entries that need a GPU: `auto`, `require` or `skip`."
    default: auto
  archive:
    description: The archive that `check` runs, or that `archive` writes.
  include:
    description: For `archive`, files or folders that entries read, one to a line.
  partition:
    description: Only part K/N of the entries. The job that merges the parts comments.
  deny-increase:
    description: Fail where an entry is worse than on the base, even within its budget.
    default: "false"
  deny-warnings:
    description: Fail where an entry has a warning about what its verdict may not cover.
    default: "false"
  fail-on-violation:
    description: Whether a broken budget fails the job. What could not be measured always does.
    default: "true"
  comment:
    description: "When to comment: `always`, `changes` or `never`."
    default: always
  key:
    description: Each key has a comment of its own.
    default: default
  bisect:
    description: Find the commit that made each entry worse.
    default: "true"
  bisect-time-limit:
    description: Seconds after which bisecting starts no further build.
    default: "300"
  report:
    description: Where `check` saves its report. For `comment`, the reports to post, as paths or globs on separate lines.
  cache:
    description: Whether to cache the tool and the build folder.
    default: "true"

outputs:
  verdict:
    description: "`pass`, `fail` or `error`."
    value: ${{ steps.run.outputs.verdict }}
  passed:
    description: The number of entries that passed.
    value: ${{ steps.run.outputs.passed }}
  failed:
    description: The number that failed.
    value: ${{ steps.run.outputs.failed }}
  errors:
    description: The number that could not be measured.
    value: ${{ steps.run.outputs.errors }}
  skipped:
    description: The number that were skipped.
    value: ${{ steps.run.outputs.skipped }}
  worse:
    description: The number that are worse than on the base.
    value: ${{ steps.run.outputs.worse }}
  better:
    description: The number that are better than on the base.
    value: ${{ steps.run.outputs.better }}
  report:
    description: The path of the JSON report.
    value: ${{ steps.run.outputs.report }}
  comment-url:
    description: The comment's URL, if one was written.
    value: ${{ steps.run.outputs.comment-url }}

runs:
  using: composite
  steps:
    - id: tool
      shell: bash
      env:
        # What tells this use's build from that of another job, matrix leg or step.
        BUILD_IDENTITY: |
          ${{ toJSON(github.workflow) }} ${{ toJSON(github.job) }} ${{ toJSON(matrix) }}
          ${{ toJSON(inputs.command) }} ${{ toJSON(inputs.key) }} ${{ toJSON(inputs.working-directory) }}
          ${{ toJSON(inputs.config-file) }} ${{ toJSON(inputs.filter) }} ${{ toJSON(inputs.partition) }}
      run: '"$GITHUB_ACTION_PATH/install.sh" locate'

    - if: inputs.cache == 'true'
      id: tool-cache
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ steps.tool.outputs.folder }}
        key: ${{ steps.tool.outputs.name }}

    - shell: bash
      env:
        RELEASES_OF: ${{ github.action_repository }}
      run: '"$GITHUB_ACTION_PATH/install.sh" install'

    - if: inputs.cache == 'true' && steps.tool-cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ steps.tool.outputs.folder }}
        key: ${{ steps.tool.outputs.name }}

    - if: inputs.cache == 'true' && (inputs.command == 'archive' || inputs.command == 'check' && inputs.archive == '')
      id: build-cache
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ steps.tool.outputs.target }}
        key: ${{ steps.tool.outputs.build }}-${{ github.sha }}
        restore-keys: ${{ steps.tool.outputs.build }}-

    - id: run
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        ZEROALLOC_INPUT_PROGRAM: ${{ steps.tool.outputs.program }}
        ZEROALLOC_INPUT_COMMAND: ${{ inputs.command }}
        ZEROALLOC_INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        ZEROALLOC_INPUT_CONFIG_FILE: ${{ inputs.config-file }}
        ZEROALLOC_INPUT_FILTER: ${{ inputs.filter }}
        ZEROALLOC_INPUT_DEVICE: ${{ inputs.device }}
        ZEROALLOC_INPUT_ARCHIVE: ${{ inputs.archive }}
        ZEROALLOC_INPUT_INCLUDE: ${{ inputs.include }}
        ZEROALLOC_INPUT_PARTITION: ${{ inputs.partition }}
        ZEROALLOC_INPUT_DENY_INCREASE: ${{ inputs.deny-increase }}
        ZEROALLOC_INPUT_DENY_WARNINGS: ${{ inputs.deny-warnings }}
        ZEROALLOC_INPUT_FAIL_ON_VIOLATION: ${{ inputs.fail-on-violation }}
        ZEROALLOC_INPUT_COMMENT: ${{ inputs.comment }}
        ZEROALLOC_INPUT_KEY: ${{ inputs.key }}
        ZEROALLOC_INPUT_BISECT: ${{ inputs.bisect }}
        ZEROALLOC_INPUT_BISECT_TIME_LIMIT: ${{ inputs.bisect-time-limit }}
        ZEROALLOC_INPUT_REPORT: ${{ inputs.report }}
        ZEROALLOC_INPUT_TARGET_DIR: ${{ steps.tool.outputs.target }}
      run: exec "$ZEROALLOC_INPUT_PROGRAM" "$ZEROALLOC_INPUT_COMMAND"

    - if: always() && steps.build-cache.outcome == 'success' && steps.build-cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ steps.tool.outputs.target }}
        key: ${{ steps.build-cache.outputs.cache-primary-key }}
