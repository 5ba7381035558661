package sim

import (
	"slices"
	"unicode/utf8"
)

type fileUpdateInput struct {
	ID                 string
	Alt                *string
	ReferencesToRemove []string
}

func (m *mutationRoot) fileUpdate(args struct{ Files []fileUpdateInput }) outcome {
	var errs []userError
	files := make([]*mediaImage, len(args.Files))
	for i, in := range args.Files {
		files[i] = find[*mediaImage](m.shop, in.ID)
		switch {
		case files[i] == nil:
			errs = append(errs, problem("FILE_DOES_NOT_EXIST", "File does not exist", "files", i, "id"))
		case !files[i].isReady():
			errs = append(errs, problem("NON_READY_STATE", "Non-ready files cannot be updated.", "files", i))
		case utf8.RuneCountInString(text(in.Alt)) > maxAltLength:
			errs = append(errs, problem("ALT_VALUE_LIMIT_EXCEEDED", altTooLong, "files", i, "alt"))
		case slices.ContainsFunc(in.ReferencesToRemove, func(id string) bool { return find[*product](m.shop, id) == nil }):
			errs = append(errs, problem("REFERENCE_TARGET_DOES_NOT_EXIST", "Product does not exist", "files", i, "referencesToRemove"))
		}
	}
	if len(errs) > 0 || len(files) == 0 {
		return refused(errs...)
	}
	for i, in := range args.Files {
		m.setAlt(files[i], in.Alt)
		for _, id := range in.ReferencesToRemove {
			p := find[*product](m.shop, id)
			p.media = without(p.media, files[i])
			p.dropLostPictures()
			p.updated(m.shop)
		}
	}
	return accepted(files[0].ID, payload{"files": files})
}

// fileDelete removes files from the shop, and from every product that shows them. Unlike fileUpdate it takes one that has failed.
func (m *mutationRoot) fileDelete(args struct{ FileIDs []string }) outcome {
	files := convertAll(args.FileIDs, func(id string) *mediaImage { return find[*mediaImage](m.shop, id) })
	switch {
	case len(files) == 0 || slices.Contains(files, nil):
		return refused(problem("FILE_DOES_NOT_EXIST", "File does not exist", "fileIds"))
	case slices.ContainsFunc(files, (*mediaImage).isProcessing):
		return refused(problem("FILE_LOCKED", "File has a pending operation.", "fileIds"))
	}
	isDeleted := func(file *mediaImage) bool { return slices.Contains(files, file) }
	for _, p := range filter(m.products.rows, func(p *product) bool { return slices.ContainsFunc(p.media, isDeleted) }) {
		p.media = slices.DeleteFunc(p.media, isDeleted)
		p.dropLostPictures()
		p.updated(m.shop)
	}
	for _, file := range files {
		delete(m.nodes, file.ID)
		delete(m.filenames, file.filename)
	}
	return accepted(files[0].ID, payload{"deletedFileIds": args.FileIDs})
}
