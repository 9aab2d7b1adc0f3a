//go:build linux && external

package growth

import (
	"strconv"
	"testing"

	"github.com/ferrymq/ferry/test/maven"
)

func init() { rows["branches"] = row{2_000, preparedBranches} }

func TestBranchesLoadRuns(t *testing.T) { tryOut(t, rows["branches"]) }

func preparedBranches(r *run, n int) {
	r.pour(r.dial(), n, func(int) string { return sendFrame("/queue/orders", "order") })
	classPath := maven.Compile(r, maven.ClassPath(r, maven.Client6, maven.Quiet), "testdata/*.java")
	client := maven.Java(r, classPath, "Branches", "tcp://"+r.leader.Address, strconv.Itoa(n))
	client.Await("connected")
	r.measure("one consumer acknowledges in prepared branches", moreWork, func() {
		client.Proceed()
		client.Await("prepared")
	})
	r.measure("why and metrics beside them", standingBy, func() {
		for range r.scaled(100) {
			r.must(r.get("/metrics", 1))
			r.must(r.get("/api/v1/why?destination=orders", 1))
		}
	})
	client.Proceed()
	client.Finish()
}
