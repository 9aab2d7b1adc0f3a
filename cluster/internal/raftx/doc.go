// Package raftx is hashicorp/raft as ferry uses it, and the only package that relies on how that library works inside.
//
// Each reliance is explained where it is made, and has a test in this package that fails if the library changes.
//
//	What ferry does                         Why                                             Contract test
//	Sends itself TimeoutNow                 Raft has no way to campaign at once             TestTimeoutNowStartsAnElection
//	Forges word of a later term             A candidate ignores TimeoutNow                  TestALaterTermMakesACandidateFollow
//	Blanks a candidate's id                 Raft refuses members that it has not heard of   TestAVoteWithoutAnIDSkipsTheConfiguration
//	Zeroes PrevLog below a snapshot         Raft looks for that entry in the log            TestAZeroPrevLogIsNotChecked
//	Caps the commit index that it sends     A follower commits a tail that is not proven    TestAFollowerCommitsAsFarAsItIsTold
//	Invents entries after a snapshot        Raft believes in the log that it dropped        TestRaftRemembersTheLogThatASnapshotDropped
//	Reads AppendedAt                        Only a leader may send before its sync          TestOnlyALeadersOwnEntriesAreStamped
//	Answers heartbeats beside the main loop That loop may be waiting for the disk           TestHeartbeatsAreAnsweredBesideTheMainLoop
//	Retries calls inside the transport      Raft would back off for ten seconds             TestRaftBacksOffAfterFailedCalls
//	Fails a call to a node that is behind   Raft then opens its pipeline at once            TestAFailureAfterASuccessOpensThePipeline
//	Sends more than a pipeline is given     Raft sends one request for each wake-up         TestAPipelineGoesOnAfterTheEntriesItIsLeft
//	Saves a vote's two keys as one          It saves two syncs in an election               TestAVoteIsSavedTermFirst
//	Installs snapshots without bytes        Raft would copy them on its main loop           TestASnapshotIsInstalledWithoutBytes
//	Writes a configuration into the log     Raft founds a cluster on an empty log only      TestRaftAdoptsAConfigurationFoundInTheLog
package raftx
