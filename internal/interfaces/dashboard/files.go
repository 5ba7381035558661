package dashboard

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/waybill/waybill/internal/core/api"
	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/jobs/feed"
)

type filesView struct {
	Feeds []feed.Status
	Syncs list[runSummary]
}

func (d *Dashboard) listFiles(v *pageRequest) (*page, error) {
	feeds, err := d.Feeds.Statuses(v.Context())
	if err != nil {
		return nil, err
	}
	runs, err := d.Runner.ListSyncsByHand(v.Context(), v.number(cursor), runsPerPage+1)
	if err != nil {
		return nil, err
	}
	syncs, err := d.listRuns(v, runs)
	return &page{template: "files", Title: "Files", Section: "files", Live: true, Data: filesView{feeds, syncs}}, err
}

func (d *Dashboard) runFeed(v *pageRequest) (*page, error) {
	id, reason, err := d.Feeds.Run(v.Context(), v.PathValue("name"), v.actor(), api.FeedOptions{})
	if err != nil || id != 0 {
		return redirectToRun(id), rewordRefusal(err)
	}
	p := problem(http.StatusConflict, sentence(withoutOptions(reason)))
	p.Title, p.Section = "The feed has nothing new", "files"
	return p, nil
}

type uploadForm struct {
	Shops        []string
	Sync, Target string
}

func (d *Dashboard) askForFile(v *pageRequest) (*page, error) {
	cfg := d.Config()
	shops := slices.DeleteFunc(targetNames(cfg), func(name string) bool { return cfg.Targets[name].Kind != config.Shopify })
	form := uploadForm{Shops: shops, Sync: v.FormValue("sync"), Target: v.FormValue("target")}
	return &page{template: "upload", Title: "Upload a file", Section: "files", Data: form}, nil
}

// uploadFile stores a file, and leads on to its columns.
func (d *Dashboard) uploadFile(v *pageRequest) (*page, error) {
	saved, err := d.saveUploads(v)
	if err == nil && saved["file"] == nil {
		err = usererr.New(usererr.ErrInvalid, "choose a file")
	}
	if err != nil {
		form, _ := d.askForFile(v)
		return form.refuse(err, inFormWords)
	}
	return &page{redirect: link("/files/"+strconv.FormatInt(saved["file"].ID, 10), "sync", v.FormValue("sync"), "target", v.FormValue("target"))}, nil
}
