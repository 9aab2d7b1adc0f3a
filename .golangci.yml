version: "2"
run:
  build-tags: [external, planted]
linters:
  default: standard
  enable: [depguard, errorlint, misspell, nolintlint, unconvert, unparam, wastedassign]
  settings:
    depguard:
      rules:
        broker-leaves:
          files: ["**/broker/internal/{refusal,deque,changed,notice,listing,routing,schedule,policy}/**"]
          deny:
            - {pkg: github.com/ferrymq/ferry/broker/internal/commit, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/caller, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/stored, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/dispatch, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/live, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/retained, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/catalog, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/mirror, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/consume, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/txn, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/publish, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/session, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/resume, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/census, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/operate, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/advise, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/request, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/bridging, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/recall, desc: it is higher up}
        broker-log:
          files: ["**/broker/internal/{commit,caller,stored}/**"]
          deny:
            - {pkg: github.com/ferrymq/ferry/broker/internal/dispatch, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/live, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/retained, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/catalog, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/mirror, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/consume, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/txn, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/publish, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/session, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/resume, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/census, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/operate, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/advise, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/request, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/bridging, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/recall, desc: it is higher up}
        broker-queues:
          files: ["**/broker/internal/{dispatch,live,retained}/**"]
          deny:
            - {pkg: github.com/ferrymq/ferry/broker/internal/catalog, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/mirror, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/consume, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/txn, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/publish, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/session, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/resume, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/census, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/operate, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/advise, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/request, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/bridging, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/recall, desc: it is higher up}
        broker-catalog:
          files: ["**/broker/internal/{catalog,mirror}/**"]
          deny:
            - {pkg: github.com/ferrymq/ferry/broker/internal/consume, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/txn, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/publish, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/session, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/resume, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/census, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/operate, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/advise, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/request, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/bridging, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/recall, desc: it is higher up}
        broker-consumers:
          files: ["**/broker/internal/consume/**"]
          deny:
            - {pkg: github.com/ferrymq/ferry/broker/internal/txn, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/publish, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/session, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/resume, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/census, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/operate, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/advise, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/request, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/bridging, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/recall, desc: it is higher up}
        broker-transactions:
          files: ["**/broker/internal/txn/**"]
          deny:
            - {pkg: github.com/ferrymq/ferry/broker/internal/publish, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/session, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/resume, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/census, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/operate, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/advise, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/request, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/bridging, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/recall, desc: it is higher up}
        broker-clients:
          files: ["**/broker/internal/{publish,session}/**"]
          deny:
            - {pkg: github.com/ferrymq/ferry/broker/internal/resume, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/census, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/operate, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/advise, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/request, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/bridging, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/recall, desc: it is higher up}
        broker-overview:
          files: ["**/broker/internal/{resume,census}/**"]
          deny:
            - {pkg: github.com/ferrymq/ferry/broker/internal/operate, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/advise, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/request, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/bridging, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/recall, desc: it is higher up}
        broker-operators:
          files: ["**/broker/internal/operate/**"]
          deny:
            - {pkg: github.com/ferrymq/ferry/broker/internal/advise, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/request, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/bridging, desc: it is higher up}
            - {pkg: github.com/ferrymq/ferry/broker/internal/recall, desc: it is higher up}
        cluster-raft:
          files: ["**/cluster/**", "!**/cluster/internal/{raftx,rpc,journal,snapshots,datadir,membership}/**"]
          deny:
            - {pkg: github.com/hashicorp/raft$, desc: "only raftx runs Raft, and only the stores and formats name its types"}
        cluster-jobs:
          files: ["**/cluster/internal/{lead,upkeep,formation,site}/**"]
          deny:
            - {pkg: github.com/ferrymq/ferry/cluster/internal/lead, desc: the jobs meet only in package cluster}
            - {pkg: github.com/ferrymq/ferry/cluster/internal/upkeep, desc: the jobs meet only in package cluster}
            - {pkg: github.com/ferrymq/ferry/cluster/internal/formation, desc: the jobs meet only in package cluster}
            - {pkg: github.com/ferrymq/ferry/cluster/internal/site, desc: the jobs meet only in package cluster}
        cluster-replica:
          files: ["**/cluster/internal/{raftx,machine,term,roster,election,fitness,contacts}/**"]
          deny:
            - {pkg: github.com/ferrymq/ferry/cluster/internal/lead, desc: the jobs are higher up}
            - {pkg: github.com/ferrymq/ferry/cluster/internal/upkeep, desc: the jobs are higher up}
            - {pkg: github.com/ferrymq/ferry/cluster/internal/formation, desc: the jobs are higher up}
            - {pkg: github.com/ferrymq/ferry/cluster/internal/site, desc: the jobs are higher up}
            - {pkg: github.com/ferrymq/ferry/cluster/internal/group, desc: a group is made of these}
        cluster-base:
          files: ["**/cluster/internal/{disk,chunks,journal,snapshots,stable,datadir,archive,link,gossip,rpc,transfer,membership,meters,wake,iolock,history}/**"]
          deny:
            - {pkg: github.com/ferrymq/ferry/cluster/internal/lead, desc: the disk and the link know nothing of a running replica}
            - {pkg: github.com/ferrymq/ferry/cluster/internal/upkeep, desc: the disk and the link know nothing of a running replica}
            - {pkg: github.com/ferrymq/ferry/cluster/internal/formation, desc: the disk and the link know nothing of a running replica}
            - {pkg: github.com/ferrymq/ferry/cluster/internal/site, desc: the disk and the link know nothing of a running replica}
            - {pkg: github.com/ferrymq/ferry/cluster/internal/group, desc: the disk and the link know nothing of a running replica}
            - {pkg: github.com/ferrymq/ferry/cluster/internal/term, desc: the disk and the link know nothing of a running replica}
            - {pkg: github.com/ferrymq/ferry/cluster/internal/contacts, desc: the disk and the link know nothing of a running replica}
            - {pkg: github.com/ferrymq/ferry/cluster/internal/raftx, desc: the disk and the link know nothing of a running replica}
            - {pkg: github.com/ferrymq/ferry/cluster/internal/machine, desc: the disk and the link know nothing of a running replica}
            - {pkg: github.com/ferrymq/ferry/cluster/internal/roster, desc: the disk and the link know nothing of a running replica}
            - {pkg: github.com/ferrymq/ferry/cluster/internal/election, desc: the disk and the link know nothing of a running replica}
            - {pkg: github.com/ferrymq/ferry/cluster/internal/fitness, desc: the disk and the link know nothing of a running replica}
    errcheck:
      # A bufio.Writer keeps its first error for Flush.
      exclude-functions: [(*bufio.Writer).Write, (*bufio.Writer).WriteString]
    misspell:
      ignore-rules: [mosquitto]
  exclusions:
    presets: [std-error-handling]
    rules:
      # The functions in a table of Jolokia operations must all have the table's signature.
      - {path: transport/admin/internal/activemq/, linters: [unparam], text: 'init\$\d+ - result'}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
